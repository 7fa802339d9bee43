// Reads a run's output from where the wrapper saw it go.
#include <fmt/core.h>
#include <sys/stat.h>

#include <climits>

#include "adapters/workspace/tenant.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::workspace {
namespace {

// The record's lines are its version and then, as the node knows them, the control folder, the
// output and the error. The result is relative to the tenant's folder.
std::optional<std::string_view> path_in(std::string_view record, const LogQuery& query) {
  const auto lines = split_at(record, '\n');
  if (lines.size() != 5 || lines[0] != format_version) return std::nullopt;
  if (query.stream == Stream::err && lines[3] == lines[2]) return std::nullopt;
  const std::string_view path = lines[query.stream == Stream::out ? 2 : 3];

  const std::string inside = "control/" + query.folder.name;
  if (!lines[1].ends_with("/" + inside)) return std::nullopt;
  const std::string_view scratch = lines[1].substr(0, lines[1].size() - inside.size());
  if (!path.starts_with(scratch)) return std::nullopt;
  return path.substr(scratch.size());
}

Result<LogPiece> read_piece(const Folder& scratch, const LogQuery& query) {
  const auto control = control_folder(scratch, query.folder);
  if (!control) return fail(control.error());
  const auto record =
      control->read(fmt::format("logs.{}", query.task), 0, std::size_t{4} * PATH_MAX);
  if (!record) return fail(record.error());
  const auto path = path_in(*record, query);
  if (!path) return {};
  const auto file = scratch.open_file(*path);
  if (!file) return fail(file.error());
  auto data = read_at(*file, query.offset, limits::log_chunk_bytes);
  struct stat status{};
  if (!data || fstat(file->get(), &status) != 0) return scratch.failure("read", *path);
  return LogPiece{{std::move(*data)}, status.st_size};
}

}  // namespace

Result<LogPiece> read_log(const Folder& scratch, const LogQuery& query) {
  auto piece = read_piece(scratch, query);
  return piece || piece.error().reason != Reason::not_found ? piece : LogPiece{};
}

}  // namespace spillway::workspace

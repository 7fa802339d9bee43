// Reads a run's output from where the wrapper saw it go.
#include <fmt/core.h>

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

Result<std::string> read_bytes(const Folder& scratch, const LogQuery& query) {
  const auto control = control_folder(scratch, query.folder);
  if (!control) return fail(control.error());
  const auto record =
      control->read(fmt::format("logs.{}", query.task), 0, std::size_t{4} * PATH_MAX);
  if (!record) return record;
  const auto path = path_in(*record, query);
  if (!path) return "";
  return scratch.read(*path, query.offset, limits::log_chunk_bytes + 1);
}

}  // namespace

Result<LogPiece> read_log(const Folder& scratch, const LogQuery& query) {
  auto bytes = read_bytes(scratch, query);
  if (!bytes) {
    if (bytes.error().reason == Reason::not_found) return LogPiece{};
    return fail(bytes.error());
  }
  const bool at_end = bytes->size() <= limits::log_chunk_bytes;
  if (!at_end) bytes->pop_back();
  return LogPiece{{std::move(*bytes)}, at_end};
}

}  // namespace spillway::workspace

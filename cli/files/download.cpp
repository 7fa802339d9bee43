#include "cli/files/download.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <span>

#include "adapters/files/tree.hpp"
#include "cli/files/progress.hpp"
#include "core/base/byte_sizes.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

namespace fs = std::filesystem;

Folder made_folder(const std::string& path) {
  std::error_code problem;
  fs::create_directories(path, problem);
  if (problem)
    throw Failure{Reason::invalid, fmt::format("cannot create {}: {}", path, problem.message())};
  return must(Folder::at(path));
}

class Download {
 public:
  Download(Remote& remote, std::string path, std::string local, bool quiet)
      : remote_(remote),
        path_(std::move(path)),
        local_(std::move(local)),
        progress_("fetching", quiet) {}

  void run() {
    remote_.list(path_, true, [&](std::vector<FileEntry>& entries) { take_page(entries); });
    if (!root_) root_ = made_folder(local_);
    progress_.clear();
    print(fmt::format("Fetched {} file(s) to {}, with {} transferred{}.\n", files_,
                      printable(local_), format_bytes(bytes_),
                      present_ > 0 ? fmt::format("; {} were already there", present_) : ""));
    if (failures_ == 0) return;
    throw Failure{Reason::conflict, fmt::format("{} file(s) could not be fetched", failures_),
                  "mend what the lines above name, and fetch again"};
  }

 private:
  struct Wanted {
    Bytes at_site;
    FileEntry file;  // Under its local name.
    std::int64_t offset = 0;
  };

  [[nodiscard]] TreeWriter writer() const { return {*root_, TreeWriter::Sync::never}; }

  void leave_out(const Bytes& path, const std::string& why, bool is_failure) {
    progress_.clear();
    say(fmt::format("{} is left out: {}", path.data, why));
    failures_ += is_failure ? 1 : 0;
  }

  // The path below `root_`, which the first entry decides. It is empty for the root itself.
  std::string local_name(const FileEntry& entry) {
    const std::string& path = entry.path.data;
    if (!root_ && path == path_ && entry.kind != FileKind::folder) {
      const fs::path target = fs::absolute(local_);
      root_ = made_folder(target.parent_path());
      return target.filename();
    }
    if (!root_) root_ = made_folder(local_);
    if (path == path_ || path_.empty()) return path == path_ ? "" : path;
    if (path.starts_with(path_ + "/")) return path.substr(path_.size() + 1);
    throw Failure{Reason::invalid,
                  "the site listed a path that was not asked for: " + in_quotes(path)};
  }

  void take_page(std::vector<FileEntry>& entries) {
    std::vector<Wanted> wanted;
    for (FileEntry& entry : entries) {
      const Bytes at_site = entry.path;
      entry.path.data = local_name(entry);
      if (entry.closed) {
        leave_out(at_site, "it cannot be read at the site", true);
      } else if (entry.kind == FileKind::special ||
                 (entry.kind == FileKind::link && !is_contained_link(entry))) {
        leave_out(at_site, "it is a special file, or a link that leads outside", false);
      } else if (entry.kind == FileKind::file && writer().has_whole(entry)) {
        ++present_;
      } else if (entry.kind == FileKind::file) {
        const std::int64_t offset = writer().bytes_written(entry);
        progress_.expect(entry.size - offset);
        wanted.push_back({at_site, std::move(entry), offset});
      } else if (!entry.path.data.empty()) {
        keep_newer(entry);
        if (auto made = writer().make(entry); !made) leave_out(at_site, made.error().cause, true);
      }
    }
    for (std::span rest = wanted; !rest.empty();) rest = rest.subspan(fetch(rest));
  }

  // Returns how many of the files it is done with.
  std::size_t fetch(std::span<Wanted> files) {
    FileCall file_call{.action = FileAction::read};
    std::int64_t room = limits::chunk_bytes;
    for (const Wanted& each : files) {
      file_call.pieces.push_back({each.at_site, each.offset,
                                  std::clamp<std::int64_t>(each.file.size - each.offset, 0, room)});
      room -= file_call.pieces.back().size;
      if (room == 0) break;
    }
    const Remote::Answer answer = remote_.run(file_call);
    if (answer.entries.size() != file_call.pieces.size() ||
        std::ssize(answer.data) != limits::chunk_bytes - room) {
      throw Failure{Reason::invalid, "the site's answer does not fit what was asked for"};
    }
    std::string_view data = answer.data;
    std::size_t done = 0;
    for (std::size_t at = 0; at < file_call.pieces.size(); ++at) {
      const auto size = static_cast<std::size_t>(file_call.pieces[at].size);
      done += store(files[at], answer.entries[at], data.substr(0, size)) ? 1U : 0U;
      data.remove_prefix(size);
    }
    progress_.add(std::ssize(answer.data));
    return done;
  }

  // A larger file may have grown, or have been written anew. Only reading it again tells.
  bool starts_as_before(const Wanted& wanted) {
    for (std::int64_t offset = 0; offset < wanted.offset; offset += limits::chunk_bytes) {
      const std::int64_t size = std::min(wanted.offset - offset, limits::chunk_bytes);
      const auto again =
          remote_.run({.action = FileAction::read, .pieces = {{wanted.at_site, offset, size}}});
      if (writer().read_written(wanted.file, offset, static_cast<std::size_t>(size)) != again.data)
        return false;
    }
    return true;
  }

  // Returns whether the file needs no more.
  bool store(Wanted& wanted, const FileEntry& now, std::string_view data) {
    const FileEntry& file = wanted.file;
    // A log that is being written would otherwise never come.
    const bool grew = now.size > file.size;
    const bool last = wanted.offset + std::ssize(data) >= file.size;
    if (now.closed || (grew ? last && !starts_as_before(wanted)
                            : now.size != file.size || now.modified_ns != file.modified_ns)) {
      writer().discard(file);
      leave_out(wanted.at_site, "it changed while it was read; fetch it again", true);
      return true;
    }
    if (last) keep_newer(file);
    if (auto written = writer().write(file, wanted.offset, data); !written) {
      if (written.error().reason == Reason::unavailable) throw Failure{written.error()};
      leave_out(wanted.at_site, written.error().cause, true);
      return true;
    }
    wanted.offset += std::ssize(data);
    bytes_ += std::ssize(data);
    files_ += last ? 1 : 0;
    if (last && grew) {
      progress_.clear();
      say(fmt::format("{} is still growing, so this is its first {}", wanted.at_site.data,
                      format_bytes(file.size)));
    }
    return last;
  }

  // A job's folder holds its inputs too, which the tenant may since have edited here.
  void keep_newer(const FileEntry& entry) {
    const std::string& name = entry.path.data;
    const auto there = is_plain_path(name) ? entry_at(*root_, name) : fail(Reason::invalid, "");
    if (!there || there->kind != FileKind::file || entry.kind == FileKind::folder ||
        there->modified_ns <= entry.modified_ns) {
      return;
    }
    std::string spare = name + "~";
    while (entry_at(*root_, spare)) spare += '~';
    if (renameat(root_->fd(), name.c_str(), root_->fd(), spare.c_str()) != 0) {
      throw Failure{root_->failure("rename", name).error()};
    }
    progress_.clear();
    say(fmt::format("your {} is newer than the site's, and is kept as {}", name, spare));
  }

  Remote& remote_;
  std::string path_;
  std::string local_;
  Progress progress_;
  std::optional<Folder> root_;
  std::int64_t files_ = 0;
  std::int64_t bytes_ = 0;
  std::int64_t present_ = 0;
  std::int64_t failures_ = 0;
};

}  // namespace

void download(Remote& remote, const std::string& path, const std::string& local, bool quiet) {
  Download{remote, path, local, quiet}.run();
}

}  // namespace spillway::cli

#include "cli/files/download.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <span>

#include "adapters/files/tree.hpp"
#include "cli/files/local_files.hpp"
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

constexpr int links_followed_max = 8;

// Where a link leads within the job's folder. An absolute one names that folder on its way.
std::optional<std::string> destination_of(const FileEntry& link, const std::string& folder) {
  const fs::path target = link.target.data;
  std::string path = (fs::path{link.path.data}.parent_path() / target).lexically_normal();
  if (target.is_absolute()) {
    const std::string top = fmt::format("/jobs/{}/", folder);
    const std::size_t at = (path + "/").find(top);
    if (folder.empty() || at == std::string::npos) return std::nullopt;
    path.erase(0, at + top.size());
  }
  if (path.ends_with('/') || path == ".") path.pop_back();
  return path.empty() || is_plain_path(path) ? std::optional{path} : std::nullopt;
}

bool is_in_folder(const std::string& path, const std::string& folder) {
  return folder.empty() || path == folder || path.starts_with(folder + "/");
}

class Download {
 public:
  Download(Remote& remote, const Fetching& fetching)
      : remote_(remote), fetching_(fetching), progress_("fetching", fetching.quiet) {}

  void run() {
    remote_.list(fetching_.path, true, [&](std::vector<FileEntry>& entries) {
      for (FileEntry& entry : entries) take_listed(std::move(entry));
      fetch_wanted();
    });
    while (!linked_.empty()) take_linked_inputs(linked_.extract(linked_.begin()).value());
    fetch_wanted();
    if (!root_) open_root(fetching_.local);
    progress_.clear();
    print(fmt::format("Fetched {} file(s) to {}, with {} transferred{}.\n", files_,
                      printable(fetching_.local), format_bytes(bytes_),
                      present_ > 0 ? fmt::format("; {} were already there", present_) : ""));
    const auto inputs = std::ranges::count_if(passed_over_, [&](const auto& each) {
      return each.second.kind != FileKind::folder && !entry_at(*root_, each.first);
    });
    if (inputs > 0 && !fetching_.quiet)
      say(fmt::format("the job left {} of its inputs as they were; --all brings those too",
                      inputs));
    if (failures_ == 0) return;
    throw Failure{Reason::conflict, fmt::format("{} file(s) could not be fetched", failures_),
                  "mend what the lines above name, and fetch again"};
  }

 private:
  struct Wanted {
    Arrival arrival;
    FileEntry file;  // Under the name of its place.
    std::int64_t offset = 0;
  };

  [[nodiscard]] TreeWriter writer() const { return {*root_, TreeWriter::Sync::never}; }

  void leave_out(const FileEntry& at_site, const std::string& why, bool is_failure) {
    progress_.clear();
    say(fmt::format("{} is left out: {}", at_site.path.data, why));
    failures_ += is_failure ? 1 : 0;
  }

  void open_root(const std::string& path) {
    root_ = made_folder(path);
    local_files_.emplace(*root_, fetching_, progress_);
  }

  // The path below `root_`, which the first entry decides. It is empty for the root itself.
  std::string local_name(const FileEntry& entry) {
    const std::string& path = entry.path.data;
    const std::string& top = fetching_.path;
    if (!root_ && path == top && entry.kind != FileKind::folder) {
      const fs::path target = fs::absolute(fetching_.local);
      open_root(target.parent_path());
      return target.filename();
    }
    if (!root_) open_root(fetching_.local);
    if (path == top || top.empty()) return path == top ? "" : path;
    if (is_in_folder(path, top)) return path.substr(top.size() + 1);
    throw Failure{Reason::invalid,
                  "the site listed a path that was not asked for: " + in_quotes(path)};
  }

  void take_listed(FileEntry entry) {
    if (fetching_.with_inputs || !fetching_.inputs.is_untouched(entry))
      return take(std::move(entry));
    const std::string path = entry.path.data;
    passed_over_.emplace(path, std::move(entry));
  }

  void take_linked_inputs(const std::string& path) {
    std::vector<std::string> names{path};
    for (auto below = passed_over_.lower_bound(path + "/");
         below != passed_over_.end() && is_in_folder(below->first, path); ++below)
      names.push_back(below->first);
    for (auto outer = split_last(path).first; !outer.empty(); outer = split_last(outer).first)
      names.emplace(names.begin(), outer);
    for (const std::string& name : names) {
      if (auto input = passed_over_.extract(name)) take(std::move(input.mapped()));
    }
  }

  // A link whose end is fetched too stays one. Else the file at its end takes its place.
  void resolve_link(Arrival& arrival) {
    const std::string& top = fetching_.path;
    FileEntry link = arrival.at_site;
    for (int followed = 0; followed < links_followed_max; ++followed) {
      const auto end = destination_of(link, fetching_.folder);
      if (!end) return;
      if (followed == 0 && is_in_folder(*end, top) && link.path.data != top) {
        if (!end->empty()) linked_.insert(*end);
        if (link.target.data.starts_with('/')) {
          arrival.at_site.target.data =
              fs::path{"/" + *end}.lexically_relative(fs::path{"/" + link.path.data}.parent_path());
        }
        return;
      }
      const auto found = remote_.try_once({.action = FileAction::list, .path = {*end}});
      if (!found || found->entries.empty() || found->entries.front().path.data != *end) return;
      link = found->entries.front();
      if (link.kind == FileKind::file) arrival.at_site = link;
      if (link.kind != FileKind::link) return;
    }
  }

  void take(FileEntry listed) {
    Arrival arrival{.name = local_name(listed)};
    arrival.at_site = std::move(listed);
    if (local_files_->is_in_own_folder(arrival)) return;
    if (arrival.at_site.kind == FileKind::link) resolve_link(arrival);
    const FileEntry& entry = arrival.at_site;
    if (entry.closed) return leave_out(entry, "it cannot be read at the site", true);
    if (entry.kind == FileKind::special ||
        (entry.kind == FileKind::link && !is_contained_link(arrival.as(arrival.name))))
      return leave_out(entry, "it is a special file, or a link that leads outside", false);
    if (entry.kind == FileKind::folder) {
      const auto made =
          arrival.name.empty() ? Result<void>{} : writer().make(arrival.as(arrival.name));
      if (made) return;
      const auto there = entry_at(*root_, arrival.name);
      leave_out(
          entry,
          there && there->kind == FileKind::link
              ? "it is a link here, and no link is followed; fetch it with `spillway files get`"
              : made.error().cause,
          true);
      return;
    }
    const auto need = local_files_->plan(arrival);
    present_ += need == LocalFiles::Need::is_there && entry.kind == FileKind::file ? 1 : 0;
    if (need == LocalFiles::Need::transfer) transfer(std::move(arrival));
  }

  void transfer(Arrival arrival) {
    FileEntry file = arrival.as(arrival.place);
    if (file.kind == FileKind::link) {
      local_files_->make_way(arrival);
      const auto made = writer().make(file);
      made ? local_files_->settle(arrival) : leave_out(arrival.at_site, made.error().cause, true);
    } else if (arrival.place != arrival.name && writer().has_whole(file)) {
      ++present_;
      local_files_->settle(arrival);
    } else {
      const std::int64_t offset = writer().bytes_written(file);
      progress_.expect(file.size - offset);
      wanted_.push_back({std::move(arrival), std::move(file), offset});
    }
  }

  void fetch_wanted() {
    for (std::span rest = wanted_; !rest.empty();) rest = rest.subspan(fetch(rest));
    wanted_.clear();
  }

  // Returns how many of the files it is done with.
  std::size_t fetch(std::span<Wanted> files) {
    FileCall file_call{.action = FileAction::read};
    std::int64_t room = limits::chunk_bytes;
    for (const Wanted& each : files) {
      file_call.pieces.push_back({each.arrival.at_site.path, each.offset,
                                  std::clamp<std::int64_t>(each.file.size - each.offset, 0, room)});
      room -= file_call.pieces.back().size;
      if (room == 0 || file_call.pieces.size() == limits::file_call_items) break;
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
      const auto again = remote_.run(
          {.action = FileAction::read, .pieces = {{wanted.arrival.at_site.path, offset, size}}});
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
      leave_out(wanted.arrival.at_site, "it changed while it was read; fetch it again", true);
      return true;
    }
    if (last) local_files_->make_way(wanted.arrival);
    if (auto written = writer().write(file, wanted.offset, data); !written) {
      if (written.error().reason == Reason::unavailable) throw Failure{written.error()};
      leave_out(wanted.arrival.at_site, written.error().cause, true);
      return true;
    }
    wanted.offset += std::ssize(data);
    bytes_ += std::ssize(data);
    files_ += last ? 1 : 0;
    if (last) local_files_->settle(wanted.arrival);
    if (last && grew) {
      progress_.clear();
      say(fmt::format("{} is still growing, so this is its first {}",
                      wanted.arrival.at_site.path.data, format_bytes(file.size)));
    }
    return last;
  }

  Remote& remote_;
  const Fetching& fetching_;
  Progress progress_;
  std::optional<Folder> root_;
  std::optional<LocalFiles> local_files_;
  std::vector<Wanted> wanted_;
  std::map<std::string, FileEntry> passed_over_;  // Inputs that the job left alone.
  std::set<std::string> linked_;                  // Where the fetched links lead.
  std::int64_t files_ = 0;
  std::int64_t bytes_ = 0;
  std::int64_t present_ = 0;
  std::int64_t failures_ = 0;
};

}  // namespace

void download(Remote& remote, const Fetching& fetching) { Download{remote, fetching}.run(); }

}  // namespace spillway::cli

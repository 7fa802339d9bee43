#include "cli/files/upload.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <set>

#include "adapters/files/tree.hpp"
#include "cli/files/lanes.hpp"
#include "cli/files/progress.hpp"
#include "core/base/byte_sizes.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t upload_bytes_max = std::int64_t{500} << 30;
constexpr std::int64_t quickly_read_bytes = 16 * limits::mib;
constexpr std::int64_t item_bytes_max = limits::file_list_page_data_bytes / 4;

constexpr auto name_at_site = [](const auto& local) -> const std::string& {
  return local.entry.path.data;
};

std::string plain(const fs::path& path) {
  std::string text = path.lexically_normal();
  if (text.size() > 1 && text.ends_with('/')) text.pop_back();
  return text;
}

std::string read_piece(const std::string& path, std::int64_t offset, std::int64_t size) {
  const Fd file{open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
  auto data = file ? read_at(file, offset, static_cast<std::size_t>(size)) : std::nullopt;
  if (!data) throw Failure{Reason::invalid, fmt::format("cannot read {}: {}", path, errno_text())};
  if (std::ssize(*data) == size) return std::move(*data);
  throw Failure{Reason::conflict, path + " changed while it was read", "send it once it is whole"};
}

[[noreturn]] void refuse_as_too_large() {
  throw Failure{Reason::too_large,
                fmt::format("one upload has at most {} files and {}", limits::files_sent,
                            format_bytes(upload_bytes_max)),
                "pack small files into an archive, or put them in your home in several parts"};
}

}  // namespace

std::string last_name(const std::string& path) {
  return fs::path{plain(fs::absolute(path))}.filename();
}

Source source_for_job(const std::string& path) {
  if (path.empty()) throw Failure{Reason::invalid, "--send names nothing", "give a file or folder"};
  const std::string name = plain(path);
  if (name == ".") return {path, ""};
  return {path, is_plain_path(name) ? name : last_name(path)};
}

Upload::Upload(std::span<const Source> sources, std::vector<std::string> own_keys, Ignores ignores,
               bool quiet)
    : own_keys_(std::move(own_keys)), quiet_(quiet) {
  for (const Source& source : sources) find(source, ignores);
  std::ranges::sort(found_, {}, name_at_site);
  const auto repeats = std::ranges::unique(found_, [&](const Local& first, const Local& second) {
    if (name_at_site(first) != name_at_site(second)) return false;
    const bool folders =
        first.entry.kind == FileKind::folder && second.entry.kind == FileKind::folder;
    if (folders || plain(fs::absolute(first.path)) == plain(fs::absolute(second.path))) return true;
    throw Failure{Reason::conflict,
                  fmt::format("{} and {} would both be {} at the site", first.path, second.path,
                              in_quotes(name_at_site(first))),
                  "send one of them, or the folders that hold them"};
  });
  found_.erase(repeats.begin(), repeats.end());
  settle_links();
  tell_what_stays();
}

void Upload::tell_what_stays() {
  constexpr std::size_t names_shown = 3;
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  std::int64_t seen = 0;
  std::vector<std::string> names;
  for (const Local& top : std::exchange(ignored_, {})) {
    const std::int64_t before = files;
    const auto count = [&](const std::string& name, const FileEntry& entry) {
      if (entry.kind != FileKind::folder && named(name) == nullptr) {
        ++files;
        bytes += std::min(entry.size, upload_bytes_max);
      }
      return ++seen < limits::files_sent;
    };
    count(name_at_site(top), top.entry);
    if (const auto folder =
            top.entry.kind == FileKind::folder ? Folder::at(top.path) : fail(Error{})) {
      std::ignore = walk_tree(*folder, {}, [&](const FileEntry& entry, const Folder&) {
        return count(name_at_site(top) + "/" + entry.path.data, entry);
      });
    }
    if (files > before && names.size() <= names_shown)
      names.push_back(names.size() < names_shown ? top.path : "more");
  }
  if (files == 0) return;
  notices_.push_back(
      fmt::format("{}{} ignored file(s) of {} stay home ({}); name one with --send, or send all "
                  "with --no-ignore",
                  seen < limits::files_sent ? "" : "over ", files, format_bytes(bytes),
                  fmt::join(names, ", ")));
}

std::vector<Upload::Local>::const_iterator Upload::first_from(const std::string& name) const {
  return std::ranges::lower_bound(found_, name, {}, name_at_site);
}

const Upload::Local* Upload::named(const std::string& name) const {
  const auto found = first_from(name);
  return found != found_.end() && name_at_site(*found) == name ? &*found : nullptr;
}

bool Upload::is_named_outright(const std::string& name) const {
  return std::ranges::count(tops_, name) > 0;
}

void Upload::leave_out(const std::set<std::string>& names) {
  std::string whole;
  for (const Local& each : found_) whole = sha256_hex(whole.append(to_json(each.entry)));
  whole_fingerprint_ = std::move(whole);
  std::erase_if(found_, [&](const Local& each) {
    if (!names.contains(name_at_site(each))) return false;
    --inputs_.files;
    inputs_.bytes -= each.entry.size;
    weight_ -= weight_of(each.entry.size);
    return true;
  });
}

bool Upload::has(const std::string& name) const {
  for (std::string path = plain(name); !path.empty(); path = split_last(path).first) {
    const Local* found = named(path);
    if (found != nullptr) return found->entry.kind == FileKind::link || path == plain(name);
  }
  return false;
}

// A link yields to what the tenant has named through it.
void Upload::settle_links() {
  std::ranges::sort(links_, {}, name_at_site);
  const auto repeats = std::ranges::unique(links_, {}, name_at_site);
  links_.erase(repeats.begin(), repeats.end());
  std::erase_if(links_, [&](const Local& link) {
    const std::string& name = name_at_site(link);
    const auto below = first_from(name + "/");
    if (named(name) != nullptr ||
        (below != found_.end() && name_at_site(*below).starts_with(name + "/")))
      return true;
    if (is_contained_link(link.entry)) return false;
    notices_.push_back(link.path +
                       " is not sent: it is an absolute link, or one that leads outside");
    return true;
  });
  inputs_.files += std::ssize(links_);
  found_.insert(found_.end(), links_.begin(), links_.end());
  std::ranges::sort(found_, {}, name_at_site);
  for (const Local& link : std::exchange(links_, {})) {
    const std::string target =
        plain(fs::path{name_at_site(link)}.parent_path() / link.entry.target.data);
    if (target != "." && !has(target)) {
      notices_.push_back(fmt::format("the link {} leads to {}, which is not among the files sent",
                                     link.path, target));
    }
  }
}

void Upload::find(const Source& source, Ignores ignores) {
  struct stat status{};
  // A link that the tenant names is followed; those inside a folder are not.
  if (stat(source.local.c_str(), &status) != 0) {
    throw Failure{Reason::not_found, fmt::format("cannot send {}: {}", source.local, errno_text()),
                  "check the path"};
  }
  tops_.push_back(source.name);
  const FileEntry top = entry_from(status, source.name);
  if (top.kind == FileKind::special) {
    throw Failure{Reason::invalid, source.local + " is no plain file or folder",
                  "save its content in a file first"};
  }
  if (!source.name.empty()) add(source.local, top);
  if (top.kind != FileKind::folder) return;
  const auto placed = [&](FileEntry& entry) {
    std::string path = plain(fs::path{source.local} / entry.path.data);
    if (!source.name.empty()) entry.path.data.insert(0, source.name + "/");
    return Local{std::move(path), std::move(entry)};
  };
  Sifted sifted = sift(source.local, ignores);
  if (sifted.was_ignored)
    notices_.push_back(source.local + " is ignored, but is sent since you name it");
  if (std::ssize(sifted.travels) > limits::files_sent) refuse_as_too_large();
  for (FileEntry& entry : sifted.travels) {
    Local found = placed(entry);
    add(std::move(found.path), std::move(found.entry));
  }
  for (FileEntry& entry : sifted.stays) ignored_.push_back(placed(entry));
}

void Upload::add(std::string path, FileEntry entry) {
  if (entry.closed || !is_plain_path(entry.path.data)) {
    throw Failure{Reason::invalid, fmt::format("{} cannot be read, or lies too deep", path),
                  "change its mode, or send less"};
  }
  const auto is_same = [&](const std::string& key) {
    std::error_code no_key;
    return fs::equivalent(path, key, no_key);
  };
  const char* reason = nullptr;
  if (entry.kind == FileKind::special) reason = "a special file";
  if (entry.kind == FileKind::file && std::ranges::any_of(own_keys_, is_same))
    reason = "your private key";
  if (reason != nullptr)
    return notices_.push_back(fmt::format("{} is not sent: it is {}", path, reason));

  inputs_.files += entry.kind == FileKind::file ? 1 : 0;
  inputs_.bytes += std::min(entry.size, upload_bytes_max + 1);
  weight_ += weight_of(std::min(entry.size, upload_bytes_max));
  auto& list = entry.kind == FileKind::link ? links_ : found_;
  list.push_back({std::move(path), std::move(entry)});
  if (std::ssize(found_) + std::ssize(links_) > limits::files_sent ||
      inputs_.bytes > upload_bytes_max)
    refuse_as_too_large();
}

FileCall Upload::room_for_files(Into into) const {
  FileCall room{.action = FileAction::reserve};
  (into == Into::home ? room.home_bytes : room.scratch_bytes) = weight_;
  return room;
}

bool Upload::is_large() const { return weight_ >= quickly_read_bytes; }

void Upload::check_room(Remote& remote, Into into) const {
  if (is_large()) reserve(remote, room_for_files(into));
}

void Upload::hash_chunks() {
  for (const Local& file : found_) {
    for (std::int64_t offset = 0; offset < file.entry.size; offset += limits::chunk_bytes)
      chunks_.push_back(
          {{.size = std::min(file.entry.size - offset, limits::chunk_bytes)}, &file, offset});
  }
  Progress progress{"reading", quiet_};
  progress.expect(inputs_.bytes);
  std::mutex showing;
  run_lanes(chunks_.size(), [&](const auto& for_each_number) {
    for_each_number([&](std::size_t at) {
      chunks_[at].chunk.sha256 = sha256_hex(content_of(chunks_[at]));
      const std::scoped_lock lock(showing);
      progress.add(chunks_[at].chunk.size);
    });
  });
}

void Upload::hash() {
  hash_chunks();
  std::size_t next = 0;
  for (const Local& file : found_) {
    FileListItem item{file.entry};
    for (std::int64_t offset = 0; offset < file.entry.size; offset += limits::chunk_bytes) {
      if (offset - item.offset == item_bytes_max)
        add_to_page(std::exchange(item, {file.entry, offset}));
      item.chunks.push_back(chunks_[next++].chunk.sha256);
    }
    add_to_page(std::move(item));
  }
  close_page();
}

void Upload::add_to_page(FileListItem item) {
  const std::int64_t bytes = std::min(item.entry.size - item.offset, item_bytes_max);
  if (open_page_.items.size() == limits::file_call_items ||
      page_path_bytes_ >= limits::file_call_paths_bytes ||
      page_data_bytes_ + bytes > limits::file_list_page_data_bytes) {
    close_page();
  }
  page_data_bytes_ += bytes;
  page_path_bytes_ += item.entry.path.data.size() + item.entry.target.data.size();
  open_page_.items.push_back(std::move(item));
}

void Upload::close_page() {
  const std::string& text = pages_.emplace_back(to_json(open_page_));
  inputs_.pages.push_back(sha256_hex(text));
  chunks_.push_back({{inputs_.pages.back(), std::ssize(text)}, nullptr, std::ssize(pages_) - 1});
  for (FileListItem& item : open_page_.items) item.entry.modified_ns = 0;
  fingerprint_ = sha256_hex(fingerprint_ + to_json(std::exchange(open_page_, {})));
  page_data_bytes_ = 0;
  page_path_bytes_ = 0;
}

std::vector<const Upload::ChunkSource*> Upload::missing_at(Remote& remote) const {
  std::vector<const ChunkSource*> missing;
  std::set<std::string_view> seen;
  for (std::span rest = chunks_; !rest.empty();) {
    const auto batch = rest.first(std::min(rest.size(), limits::file_call_items));
    rest = rest.subspan(batch.size());
    FileCall file_call{.action = FileAction::look_up};
    for (const ChunkSource& each : batch) file_call.chunks.push_back(each.chunk);
    auto lacking = remote.run(std::move(file_call)).missing;
    std::ranges::sort(lacking);
    for (const ChunkSource& each : batch) {
      const std::string& hash = each.chunk.sha256;
      if (std::ranges::binary_search(lacking, hash) && seen.insert(hash).second)
        missing.push_back(&each);
    }
  }
  return missing;
}

std::int64_t Upload::bytes_missing_at(Remote& remote) const {
  std::int64_t bytes = 0;
  for (const ChunkSource* each : missing_at(remote)) bytes += each->chunk.size;
  return bytes;
}

std::string Upload::content_of(const ChunkSource& source) const {
  if (source.file == nullptr) return pages_.at(static_cast<std::size_t>(source.offset));
  return read_piece(source.file->path, source.offset, source.chunk.size);
}

// Only if room is short is it worth asking what the upload replaces in the home.
void Upload::reserve(Remote& remote, FileCall room) const try {
  remote.run(room);
} catch (const Failure& refusal) {
  if (refusal.error.reason != Reason::too_large || room.home_bytes == 0) throw;
  try {
    for (const std::string& top : tops_) {
      remote.list(top, true, [&](const std::vector<FileEntry>& entries) {
        for (const FileEntry& each : entries) {
          if (named(each.path.data) != nullptr) room.home_bytes -= weight_of(each.size);
        }
      });
    }
  } catch (const Failure&) {
    throw Failure{refusal.error};
  }
  remote.run(room);
}

std::string Upload::send(Remote& remote, Into into) const {
  const auto missing = missing_at(remote);
  Progress progress{"sending", quiet_};
  FileCall room = room_for_files(into);
  std::int64_t new_bytes = 0;
  for (const ChunkSource* each : missing) {
    room.scratch_bytes += weight_of(each->chunk.size);
    new_bytes += each->file == nullptr ? 0 : each->chunk.size;
    progress.expect(each->chunk.size);
  }
  reserve(remote, room);

  std::vector<std::vector<const ChunkSource*>> parcels;
  std::int64_t parcel_bytes = 0;
  for (const ChunkSource* each : missing) {
    parcel_bytes += each->chunk.size;
    if (parcels.empty() || parcels.back().size() == limits::file_call_items ||
        parcel_bytes > limits::chunk_bytes) {
      parcels.emplace_back();
      parcel_bytes = each->chunk.size;
    }
    parcels.back().push_back(each);
  }
  std::mutex showing;
  remote.side_by_side(parcels.size(), [&](Remote& lane, std::size_t at) {
    FileCall file_call{.action = FileAction::store};
    std::string data;
    for (const ChunkSource* each : parcels[at]) {
      file_call.chunks.push_back(each->chunk);
      data = data.empty() ? content_of(*each) : std::move(data) + content_of(*each);
    }
    lane.run(std::move(file_call), data);
    const std::scoped_lock lock(showing);
    progress.add(std::ssize(data));
  });
  if (into == Into::home) {
    for (const std::string& page : inputs_.pages)
      remote.run({.action = FileAction::unpack, .page = page});
  }
  return fmt::format("sent {} file(s), {} in all, to site '{}'; {} of that was new there",
                     inputs_.files, format_bytes(inputs_.bytes), remote.site(),
                     format_bytes(new_bytes));
}

}  // namespace spillway::cli

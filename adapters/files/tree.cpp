#include "adapters/files/tree.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "core/crypto/crypto.hpp"

namespace spillway {
namespace {

constexpr std::int64_t ns_per_second = 1'000'000'000;
constexpr std::int64_t seconds_max = INT64_MAX / ns_per_second - 1;

Result<FileEntry> entry_in(const Folder& parent, const std::string& name, std::string path) {
  struct stat status{};
  if (fstatat(parent.fd(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
    return parent.failure("find", name);
  }
  FileEntry entry = entry_from(status, std::move(path));
  if (entry.kind == FileKind::link) {
    auto target = parent.read_link(name);
    if (!target) return fail(target.error());
    entry.target.data = std::move(*target);
  } else if (entry.kind != FileKind::special) {
    const int need = entry.kind == FileKind::folder ? R_OK | X_OK : R_OK;
    entry.closed = faccessat(parent.fd(), name.c_str(), need, 0) != 0;
  }
  return entry;
}

// A folder on the way down, with the names that are left in it.
struct Level {
  Folder folder;
  std::string prefix;
  std::vector<std::string> names;  // The next is the last.
};

// `after` is relative to the folder.
Result<Level> open_level(Result<Folder> folder, std::string prefix, std::string_view after) {
  if (!folder) return fail(folder.error());
  auto names = folder->names();
  if (!names) return fail(names.error());
  const std::string_view first = after.substr(0, after.find('/'));
  std::erase_if(*names,
                [&](const std::string& name) { return !is_plain_name(name) || name < first; });
  std::ranges::sort(*names, std::greater{});
  return Level{std::move(*folder), std::move(prefix), std::move(*names)};
}

bool is_too_deep(const std::string& path) {
  return path.size() + NAME_MAX >= limits::file_path_bytes || !is_plain_path(path + "/x");
}

std::string hidden_name(const FileEntry& entry) {
  const auto identity = fmt::format("{} {} {}", entry.size, entry.modified_ns, entry.path.data);
  return fmt::format(".spillway-{:.16}.part", sha256_hex(identity));
}

std::string hidden_path(const FileEntry& entry) {
  return fmt::format("{}/{}", split_last(entry.path.data).first, hidden_name(entry));
}

Result<void> put_in_place(const Folder& parent, const std::string& hidden, const FileEntry& entry) {
  const std::string name = split_last(entry.path.data).second;
  if (renameat(parent.fd(), hidden.c_str(), parent.fd(), name.c_str()) == 0) return {};
  if (errno != EISDIR) return parent.failure("write", name);
  unlinkat(parent.fd(), hidden.c_str(), 0);
  return fail(Reason::conflict, in_quotes(entry.path.data) + " is a folder there",
              "end the target with / to put it inside, or choose another name");
}

}  // namespace

FileEntry entry_from(const struct stat& status, std::string path) {
  FileEntry entry{.path = {std::move(path)}, .kind = FileKind::special};
  entry.modified_ns =
      std::clamp<std::int64_t>(status.st_mtim.tv_sec, 0, seconds_max) * ns_per_second +
      status.st_mtim.tv_nsec;
  if (S_ISDIR(status.st_mode)) entry.kind = FileKind::folder;
  if (S_ISLNK(status.st_mode)) entry.kind = FileKind::link;
  if (S_ISREG(status.st_mode)) {
    entry.kind = FileKind::file;
    entry.size = status.st_size;
    entry.executable = (status.st_mode & S_IXUSR) != 0;
    entry.owner_only = (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
  }
  return entry;
}

Result<FileEntry> entry_at(const Folder& root, std::string_view path) {
  const auto [outer, name] = split_last(path);
  if (outer.empty()) return entry_in(root, name, std::string{path});
  const auto parent = root.enter_path(outer);
  if (!parent) return fail(parent.error());
  return entry_in(*parent, name, std::string{path});
}

Result<void> walk_tree(const Folder& root, const Walk& walk, const TreeVisitor& visit) {
  auto top = open_level(root.enter_path(""), "", walk.after);
  if (!top) return fail(top.error());
  std::vector<Level> levels;
  levels.push_back(std::move(*top));
  const std::string done = std::string{walk.after} + "/";
  while (!levels.empty()) {
    Level& level = levels.back();
    if (level.names.empty()) {
      levels.pop_back();
      continue;
    }
    const std::string name = std::move(level.names.back());
    level.names.pop_back();
    auto entry = entry_in(level.folder, name, level.prefix + name);
    if (!entry && entry.error().reason == Reason::not_found) continue;  // It has just gone.
    if (!entry) return fail(entry.error());
    const bool is_folder = entry->kind == FileKind::folder;
    const bool too_deep = is_folder && is_too_deep(entry->path.data);
    entry->closed |= too_deep;
    const std::string prefix = entry->path.data + "/";
    const bool seen = done.starts_with(prefix);
    if (!seen && !visit(*entry, level.folder)) return {};
    if (!is_folder || too_deep || !walk.recursive) continue;
    auto inner =
        open_level(level.folder.enter(name), prefix, seen ? done.substr(prefix.size()) : "");
    if (!inner && inner.error().reason != Reason::not_found) return fail(inner.error());
    if (inner) levels.push_back(std::move(*inner));
  }
  return {};
}

Result<void> remove_tree(const Folder& parent, const std::string& name) {
  constexpr int rounds_max = 1000;
  if (!is_plain_name(name)) return fail(Reason::invalid, in_quotes(name) + " is no file's name");
  if (const auto entry = entry_in(parent, name, name); entry && entry->kind == FileKind::folder)
    fchmodat(parent.fd(), name.c_str(), S_IRWXU, 0);
  const auto top = parent.enter(name);
  bool is_unfinished = top.has_value();
  // A folder that is too deep for a walk moves to the top, where the next round finds it.
  const TreeVisitor open_up = [&](const FileEntry& entry, const Folder& holder) {
    if (entry.kind != FileKind::folder) return true;
    const std::string own = split_last(entry.path.data).second;
    fchmodat(holder.fd(), own.c_str(), S_IRWXU, 0);
    if (is_too_deep(entry.path.data))
      is_unfinished |= renameat(holder.fd(), own.c_str(), top->fd(), random_hex(8).c_str()) == 0;
    return true;
  };
  for (int round = 0; round < rounds_max && std::exchange(is_unfinished, false); ++round) {
    if (auto opened = walk_tree(*top, {}, open_up); !opened) return opened;
  }
  std::error_code problem;
  std::filesystem::remove_all(parent.path() + "/" + name, problem);
  errno = problem.value();
  if (problem) return parent.failure("remove", name);
  return {};
}

Result<const Folder*> TreeWriter::parent_of(const FileEntry& entry) const {
  if (!is_plain_path(entry.path.data)) {
    return fail(Reason::invalid, in_quotes(entry.path.data) + " is not a path inside the folder");
  }
  const std::string_view path = split_last(entry.path.data).first;
  if (!last_parent_ || last_parent_->first != path) {
    auto made = root_.make_path(path);
    if (!made) return fail(made.error());
    last_parent_.emplace(path, std::move(*made));
  }
  return &last_parent_->second;
}

Result<void> TreeWriter::make(const FileEntry& entry) const {
  if (entry.kind != FileKind::folder &&
      (entry.kind != FileKind::link || !is_contained_link(entry))) {
    return fail(Reason::invalid, in_quotes(entry.path.data) +
                                     " is a special file, or a link that could lead outside");
  }
  const auto found = parent_of(entry);
  if (!found) return fail(found.error());
  const Folder& parent = **found;
  const std::string name = split_last(entry.path.data).second;
  if (entry.kind == FileKind::folder) {
    const auto made = parent.make_path(name);
    return made ? Result<void>{} : fail(made.error());
  }
  const std::string hidden = hidden_name(entry);
  unlinkat(parent.fd(), hidden.c_str(), 0);
  if (symlinkat(entry.target.data.c_str(), parent.fd(), hidden.c_str()) != 0) {
    return parent.failure("write", name);
  }
  return put_in_place(parent, hidden, entry);
}

std::int64_t TreeWriter::bytes_written(const FileEntry& file) const {
  const auto part = entry_at(root_, hidden_path(file));
  return part ? std::min(part->size, file.size) : 0;
}

Result<std::string> TreeWriter::read_written(const FileEntry& file, std::int64_t offset,
                                             std::size_t bytes) const {
  return root_.read(hidden_path(file), offset, bytes);
}

void TreeWriter::discard(const FileEntry& file) const {
  if (const auto parent = parent_of(file)) unlinkat((*parent)->fd(), hidden_name(file).c_str(), 0);
}

bool TreeWriter::has_whole(const FileEntry& file) const {
  const auto there = entry_at(root_, file.path.data);
  return there && is_copy_of(file, *there);
}

Result<void> TreeWriter::write(const FileEntry& file, std::int64_t offset,
                               std::string_view data) const {
  const auto found = parent_of(file);
  if (!found) return fail(found.error());
  const Folder& parent = **found;
  const std::string name = split_last(file.path.data).second;
  const auto failed = [&] { return parent.failure("write", name); };
  const int flags =
      O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | (offset == 0 ? O_CREAT | O_EXCL : 0);
  const mode_t mode = (file.executable ? 0777U : 0666U) & (file.owner_only ? 0700U : 0777U);
  const bool is_one_piece = offset == 0 && std::ssize(data) == file.size;
  Fd part{naming_ == Naming::at_once && is_one_piece
              ? openat(parent.fd(), name.c_str(), flags, mode)
              : -1};
  const std::string hidden = part ? "" : hidden_name(file);
  if (!part) part = Fd{openat(parent.fd(), hidden.c_str(), flags, mode)};
  if (!part && errno == EEXIST && unlinkat(parent.fd(), hidden.c_str(), 0) == 0)
    part = Fd{openat(parent.fd(), hidden.c_str(), flags, mode)};
  if (!part || (offset > 0 && lseek(part.get(), offset, SEEK_SET) < 0) ||
      !write_fully(part.get(), data))
    return failed();
  if (offset + std::ssize(data) < file.size) {
    // This starts the write, so the disk works while the next part comes.
    if (sync_ == Sync::each_file)
      posix_fadvise(part.get(), offset, std::ssize(data), POSIX_FADV_DONTNEED);
    return {};
  }

  if (sync_ == Sync::each_file && fdatasync(part.get()) != 0) return failed();
  const timespec modified{file.modified_ns / ns_per_second, file.modified_ns % ns_per_second};
  const std::array times{timespec{.tv_nsec = UTIME_NOW}, modified};
  futimens(part.get(), times.data());
  return hidden.empty() ? Result<void>{} : put_in_place(parent, hidden, file);
}

}  // namespace spillway

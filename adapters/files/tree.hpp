// Reads and writes whole trees of files, at a site and on a tenant's machine. No link is followed.
#pragma once

#include <sys/stat.h>

#include <functional>

#include "adapters/files/folder.hpp"
#include "core/transfer/file_list.hpp"

namespace spillway {

FileEntry entry_from(const struct stat& status, std::string path);
Result<FileEntry> entry_at(const Folder& root, std::string_view path);

// `parent` holds the entry. Returns whether to go on.
using TreeVisitor = std::function<bool(const FileEntry& entry, const Folder& parent)>;

struct Walk {
  std::string_view after;  // The last path of an earlier walk.
  bool recursive = true;
};

// Visits in the order of names, each folder before what it holds. A folder that cannot be listed,
// or lies too deep, is `closed`.
Result<void> walk_tree(const Folder& root, const Walk& walk, const TreeVisitor& visit);

// Removes whatever has that name, read-only folders too. It is no error if nothing has.
Result<void> remove_tree(const Folder& parent, const std::string& name);

// A file takes its name only when it is whole. Until then it has a hidden one, where a later writer
// of the same entry finds it.
class TreeWriter {
 public:
  enum class Sync { never, each_file };
  // Where nobody looks before all is written, a new file of one piece can spare its rename.
  enum class Naming { when_whole, at_once };

  TreeWriter(const Folder& root, Sync sync, Naming naming = Naming::when_whole)
      : root_(root), sync_(sync), naming_(naming) {}

  // For a folder or a link. A link that could lead outside is `invalid`, as is any other kind.
  [[nodiscard]] Result<void> make(const FileEntry& entry) const;

  [[nodiscard]] std::int64_t bytes_written(const FileEntry& file) const;
  [[nodiscard]] bool has_whole(const FileEntry& file) const;  // By its size and time.

  [[nodiscard]] Result<std::string> read_written(const FileEntry& file, std::int64_t offset,
                                                 std::size_t bytes) const;

  // `offset` is at most `bytes_written`.
  [[nodiscard]] Result<void> write(const FileEntry& file, std::int64_t offset,
                                   std::string_view data) const;

  // Removes what was written of a file that will not be finished.
  void discard(const FileEntry& file) const;

 private:
  [[nodiscard]] Result<const Folder*> parent_of(const FileEntry& entry) const;

  const Folder& root_;
  Sync sync_;
  Naming naming_;
  mutable std::optional<std::pair<std::string, Folder>> last_parent_;  // With its path.
};

}  // namespace spillway

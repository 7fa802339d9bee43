// What was sent into a job's folder, by which its results are told from its inputs.
#pragma once

#include <map>
#include <set>

#include "adapters/files/folder.hpp"
#include "cli/files/remote.hpp"

namespace spillway::cli {

class JobInputs {
 public:
  JobInputs() = default;  // Of a folder that had none.
  // Where the site has no list, whatever is older than `posted_at` may be an input.
  explicit JobInputs(Timestamp posted_at) : unlisted_until_(posted_at) {}
  static JobInputs listed_at(Remote& remote, Timestamp posted_at);

  [[nodiscard]] bool has_page(const std::string& hash) const { return pages_.contains(hash); }
  [[nodiscard]] bool has(const std::string& path) const { return sent_.contains(path); }

  // These take the entry as the site lists it.
  [[nodiscard]] bool is_untouched(const FileEntry& entry) const;
  [[nodiscard]] bool may_be_untouched(const FileEntry& entry) const;

  // Whether what `root` has as `local` has the content that was sent as `path`.
  [[nodiscard]] bool is_as_sent(const std::string& path, const Folder& root,
                                const FileEntry& local) const;

 private:
  void add(FileListItem item);

  // A rerun can bring another version of a file.
  std::map<std::string, std::vector<FileListItem>> sent_;
  std::set<std::string> pages_;
  std::optional<Timestamp> unlisted_until_;
};

}  // namespace spillway::cli

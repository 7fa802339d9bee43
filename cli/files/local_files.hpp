// Sees that a download destroys nothing which exists only here.
#pragma once

#include <filesystem>
#include <unordered_set>

#include "cli/files/download.hpp"
#include "cli/files/progress.hpp"

namespace spillway::cli {

// An entry on its way from the site.
struct Arrival {
  FileEntry at_site;
  std::string name;   // Below the local root.
  std::string place;  // Where it is written. That is beside `name` if something has that name.

  [[nodiscard]] FileEntry as(const std::string& path) const {
    FileEntry entry = at_site;
    entry.path.data = path;
    return entry;
  }
};

class LocalFiles {
 public:
  LocalFiles(const Folder& root, const Fetching& fetching, Progress& progress)
      : root_(root), fetching_(fetching), progress_(progress) {}
  LocalFiles(const LocalFiles&) = delete;
  LocalFiles& operator=(const LocalFiles&) = delete;
  ~LocalFiles() { save_notes(); }

  // Whether the entry would go into a `.git` or a virtual environment that no download of this job
  // has made. Folders come first.
  bool is_in_own_folder(const Arrival& arrival);

  enum class Need { none, is_there, transfer };
  // For a file or a link. It sets the place.
  Need plan(Arrival& arrival);

  // Just before the entry becomes whole. Another may have taken its place since `plan`.
  void make_way(const Arrival& arrival);

  // Once the entry is whole at its place, it takes its name or leaves that to the local file.
  void settle(const Arrival& arrival);

 private:
  [[nodiscard]] std::optional<FileEntry> find(const std::string& name) const;
  [[nodiscard]] std::string mark_of(const FileEntry& entry) const;
  void note_fetched(const FileEntry& entry);
  bool was_fetched(const FileEntry& entry);
  void save_notes();
  [[nodiscard]] bool are_alike(const FileEntry& first, const FileEntry& second) const;
  void rename(const std::string& from, const std::string& to) const;
  void keep_aside(const std::string& name);
  void tell(const std::string& text);

  const Folder& root_;
  const Fetching& fetching_;
  Progress& progress_;
  std::string whole_path_ = std::filesystem::canonical(root_.path());
  std::optional<std::unordered_set<std::string>> fetched_;  // Read when it is first needed.
  std::vector<std::string> notes_;
  std::string own_folder_;  // The last that was met.
};

}  // namespace spillway::cli

// Asks git, which alone knows what its patterns mean.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace spillway::cli {

using Paths = std::set<std::string>;

// These take and give paths below `top`, and throw git's own complaint.
Paths tracked_by_git(const std::filesystem::path& top);
Paths matched_by_git(const std::filesystem::path& top, const Paths& paths);

// Reads ignore files of any name, by means of a repository that has nothing else.
class IgnoreFiles {
 public:
  explicit IgnoreFiles(std::string name) : name_(std::move(name)) {}
  IgnoreFiles(const IgnoreFiles&) = delete;
  IgnoreFiles& operator=(const IgnoreFiles&) = delete;
  ~IgnoreFiles();

  // All paths are whole ones. A folder's file counts from when it has been read.
  void read_in(const std::filesystem::path& folder);
  // As if its file stood in `inner`, without a pattern that matches everything.
  void pass_down(const std::filesystem::path& folder, const std::filesystem::path& inner);
  void expect_folder(const std::filesystem::path& folder) const;  // Some patterns match only those.
  [[nodiscard]] Paths matched(const Paths& paths) const;

 private:
  [[nodiscard]] std::string patterns_in(const std::filesystem::path& folder) const;
  void add(const std::filesystem::path& folder, const std::string& patterns);

  std::string name_;
  std::filesystem::path repository_;  // Empty until a file is found.
};

}  // namespace spillway::cli

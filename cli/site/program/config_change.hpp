// A change that a command makes to the operator's config file.
#pragma once

#include "adapters/files/files.hpp"
#include "cli/site/program/config_file.hpp"

namespace spillway::cli {

// While it lives, no other command changes the file.
class ConfigChange {
 public:
  explicit ConfigChange(const Arguments& arguments);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& text() const { return text_; }

  // Writes the new text and has the daemon read it. If that refuses, the old text comes back.
  // Returns whether a daemon runs.
  [[nodiscard]] bool apply(const std::string& text, const std::string& state_dir) const;

 private:
  std::string path_;
  Fd lock_;
  std::string text_;
};

}  // namespace spillway::cli

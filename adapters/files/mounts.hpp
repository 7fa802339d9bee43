// Which file system a path lies on, or would once it is created.
#pragma once

#include <optional>
#include <string>

namespace spillway {

inline constexpr const char* present_mounts = "/proc/self/mounts";

struct Mount {
  std::string source;
  std::string point;
  std::string type;
  std::string options;
  std::string rest;  // Of the path, below `point`. It starts with a slash, or is empty.
};

std::optional<Mount> mount_of(const std::string& path,
                              const std::string& mount_table = present_mounts);

// Its type, if it is one.
std::optional<std::string> network_file_system(const std::string& path,
                                               const std::string& mount_table = present_mounts);

}  // namespace spillway

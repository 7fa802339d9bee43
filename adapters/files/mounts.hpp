#pragma once

#include <optional>
#include <string>

namespace spillway {

// The type of the network file system that the path lies on, or would once it is created.
std::optional<std::string> network_file_system(
    const std::string& path, const std::string& mount_table = "/proc/self/mounts");

}  // namespace spillway

// The mark by which the workspace, or the folder of the homes, is told from a bare mount point.
#pragma once

#include <string>

#include "core/base/error.hpp"

namespace spillway {

// A folder, since purges mostly take files.
inline constexpr const char* workspace_mark = ".spillway-workspace";

// `unavailable` unless the mark is there, or the entry that stands in for it.
Result<void> check_mark(const std::string& folder, const std::string& stand_in = {});

// Makes the folder and its mark, unless `mounts_wanted` puts it on a file system that is not
// mounted. Where root is squashed, the error's fix is the command for the file server.
Result<void> make_marked(const std::string& folder,
                         const std::string& mounts_wanted = "/etc/fstab");

}  // namespace spillway

// Files and links that a run must find whole, or not at all.
#pragma once

#include <string>
#include <string_view>

#include "adapters/files/folder.hpp"

namespace spillway::workspace {

// One that is there already stays. It is written all the same, as the test that the disk has room.
Result<void> write_script(const Folder& folder, const char* name, std::string_view script);

Result<void> replace_link(const Folder& folder, const char* name, const std::string& value);

}  // namespace spillway::workspace

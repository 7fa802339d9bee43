// Reads other people's JSON into a tree, within limits.
#pragma once

#include <string>
#include <string_view>

#include "core/base/json_library.hpp"

namespace spillway {

// A string that is not UTF-8 spoils only itself. The tree points into `document`.
Result<JsonTree> read_json_tree(std::string_view document);

// Its letters, with U+FFFD for each bad byte.
std::string decoded(JsonTree::BadText text);

}  // namespace spillway

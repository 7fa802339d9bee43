// Sizes in bytes, as people write them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/error.hpp"

namespace spillway {

// "1.5 GiB"
std::string format_bytes(std::int64_t bytes);

// Reads "500M" or "2 TiB". Units are powers of 1024.
Result<std::int64_t> parse_bytes(std::string_view text);

}  // namespace spillway

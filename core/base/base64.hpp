#pragma once

#include <string>
#include <string_view>

#include "core/base/error.hpp"

namespace spillway {

// The URL-safe alphabet without padding, as JWS has it.
std::string to_base64url(std::string_view data);
Result<std::string> from_base64url(std::string_view text);

}  // namespace spillway

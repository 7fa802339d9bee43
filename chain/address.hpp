// Accounts' addresses: 20 bytes in bech32 (BIP 173), with the prefix "ve".
#pragma once

#include <string>
#include <string_view>

#include "core/base/error.hpp"

namespace spillway::chain {

std::string address_bytes_of(std::string_view public_key);
std::string address_of(std::string_view public_key);

// In lower case, which is how the chain compares addresses.
Result<std::string> parse_address(std::string_view text);

}  // namespace spillway::chain

// Keys as Cosmos wallets export them.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "chain/key.hpp"

namespace spillway::chain {

// Reads the armored text of `keys export`, for which it asks the passphrase, or 64 hex digits. No
// error quotes the text.
Result<Key> import_key(std::string_view exported, const std::function<std::string()>& passphrase);

}  // namespace spillway::chain

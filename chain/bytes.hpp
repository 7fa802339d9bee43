// The encodings and hashes that the chain uses. Bytes are held in strings.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace spillway::chain {

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view text);

// The standard alphabet, with padding.
std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

std::string sha256(std::string_view bytes);
std::string ripemd160(std::string_view bytes);

}  // namespace spillway::chain

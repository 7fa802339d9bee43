// Strings as C libraries take them.
#pragma once

#include <string>
#include <string_view>

namespace spillway {

// Never null, which some of them refuse even for no bytes.
inline const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.empty() ? "" : text.data());
}
inline unsigned char* writable(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

}  // namespace spillway

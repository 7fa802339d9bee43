// The books' text can be any bytes, and PostgreSQL's is UTF-8 without a NUL. Other text is kept in
// base64url, behind a mark.
#pragma once

#include <string>
#include <string_view>

#include "core/base/base64.hpp"
#include "core/base/json.hpp"

namespace spillway::ledger::postgres {

inline constexpr char encoded_mark = '\x01';

inline std::string to_column(std::string_view text) {
  if (is_utf8(text) && !text.contains('\0') && !text.starts_with(encoded_mark))
    return std::string{text};
  return encoded_mark + to_base64url(text);
}

inline std::string from_column(std::string_view text) {
  return text.starts_with(encoded_mark) ? from_base64url(text.substr(1)).value()
                                        : std::string{text};
}

}  // namespace spillway::ledger::postgres

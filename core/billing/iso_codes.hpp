#pragma once

#include <string>
#include <string_view>

#include "core/base/error.hpp"

namespace spillway {

// Of ISO 4217, and neither a metal nor a unit of account.
bool is_national_currency(std::string_view code);

// Two letters of ISO 3166, which it gives in capitals.
Result<std::string> parse_country(std::string_view text);

}  // namespace spillway

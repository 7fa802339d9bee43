#pragma once

#include <string_view>

namespace spillway::chain {

// A job's status message that starts with this is the site's receipt, and no text for the customer.
inline constexpr std::string_view receipt_prefix = "terms: ";

}  // namespace spillway::chain

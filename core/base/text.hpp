// Text that comes from other people.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.hpp"

namespace spillway {

// Spells out control characters, so that the text cannot forge a log line or steer a terminal.
std::string printable(std::string_view text);

// Printable, in quotes, and cut short: for naming a bad value in a message.
std::string in_quotes(std::string_view text);

// At most `bytes_max` bytes, cut between characters.
std::string shortened(std::string_view text, std::size_t bytes_max);

std::string_view trimmed(std::string_view text);
std::string_view without_bom(std::string_view text);
std::string lower_case(std::string_view text);

// Keeps empty parts. Empty text has none.
std::vector<std::string_view> split_at(std::string_view text, char separator);

// The whole text as a decimal integer.
std::optional<std::int64_t> parse_integer(std::string_view text);

// Names of sites and tenants become folder names and URL segments, so they are plain:
// 1 to 63 of a-z, 0-9, '-' and '_', starting with a letter or digit.
Result<void> check_party_name(std::string_view name);

}  // namespace spillway

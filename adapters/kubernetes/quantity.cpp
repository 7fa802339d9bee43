#include "adapters/kubernetes/quantity.hpp"

#include <algorithm>
#include <limits>
#include <ranges>

#include "adapters/kubernetes/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::kubernetes {
namespace {

constexpr std::int64_t units_max = std::numeric_limits<std::int64_t>::max();
constexpr std::string_view decimal_digits = "0123456789";

struct Scale {
  std::int64_t tens = 0;
  std::size_t kibis = 0;
};

std::optional<Scale> scale_of(std::string_view suffix) {
  if (suffix.empty()) return Scale{};
  const std::size_t decimal = std::string_view{"num kMGTPE"}.find(suffix[0]);
  if (suffix.size() == 1 && suffix != " " && decimal != std::string_view::npos)
    return Scale{.tens = 3 * static_cast<std::int64_t>(decimal) - 9};
  const std::size_t binary = std::string_view{"KMGTPE"}.find(suffix[0]);
  if (suffix.substr(1) == "i" && binary != std::string_view::npos)
    return Scale{.kibis = binary + 1};
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  const bool has_plus = suffix.substr(1).starts_with('+') && !suffix.contains('-');
  const auto exponent = parse_integer(suffix.substr(has_plus ? 2 : 1));
  if (!exponent) return std::nullopt;
  // Further out, every amount is too large or under a thousandth.
  constexpr std::int64_t exponent_max = 2 * quantity_bytes_max;
  return Scale{.tens = std::clamp(*exponent, -exponent_max, exponent_max)};
}

void multiply_by_1024(std::string& digits) {
  int carry = 0;
  for (char& digit : digits | std::views::reverse) {
    carry += (digit - '0') * 1024;
    digit = static_cast<char>('0' + carry % 10);
    carry /= 10;
  }
  digits.insert(0, std::to_string(carry));
}

std::string take_digits(std::string_view& text) {
  std::string digits{text.substr(0, text.find_first_not_of(decimal_digits))};
  text.remove_prefix(digits.size());
  return digits;
}

}  // namespace

Result<Quantity> parse_quantity(std::string_view text) {
  const auto refuse = [&](const char* problem, const char* fix) {
    return fail(Reason::invalid, in_quotes(text) + problem, fix);
  };
  if (text.size() > quantity_bytes_max) return refuse(" is too long", "use fewer digits");
  std::string_view rest = trimmed(text);
  const bool negative = rest.starts_with('-');
  if (negative || rest.starts_with('+')) rest.remove_prefix(1);
  std::string digits = take_digits(rest);
  std::int64_t decimals = 0;
  if (rest.starts_with('.')) {
    rest.remove_prefix(1);
    const std::string fraction = take_digits(rest);
    digits += fraction;
    decimals = std::ssize(fraction);
  }
  const auto scale = scale_of(rest);
  if (digits.empty() || !scale) {
    return refuse(
        " is not a quantity",
        "write a number with at most one of the suffixes n u m k M G T P E Ki Mi Gi Ti Pi "
        "Ei, in which letter case counts, such as 500m or 1.5Gi");
  }
  for (std::size_t each = 0; each < scale->kibis; ++each) multiply_by_1024(digits);

  const std::int64_t kept =
      std::max<std::int64_t>(std::ssize(digits) + scale->tens + 3 - decimals, 0);
  const auto length = static_cast<std::size_t>(kept);
  const bool has_remainder = digits.find_first_not_of('0', length) != std::string::npos;
  digits.resize(length, '0');
  Quantity amount;
  for (const char digit : digits) {
    if (amount <= units(units_max)) amount.thousandths = amount.thousandths * 10 + (digit - '0');
  }
  amount.thousandths += has_remainder ? 1 : 0;
  if (negative && amount != Quantity{}) return refuse(" is negative", "ask for 0 or more");
  if (amount > units(units_max)) return refuse(" is over 2^63-1", "ask for less");
  return amount;
}

std::int64_t rounded_up(Quantity amount, Quantity unit) {
  const __int128 count = (amount.thousandths + unit.thousandths - 1) / unit.thousandths;
  return static_cast<std::int64_t>(std::min<__int128>(count, units_max));
}

}  // namespace spillway::kubernetes

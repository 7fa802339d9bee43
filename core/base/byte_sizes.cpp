#include "core/base/byte_sizes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"

namespace spillway {

Result<std::int64_t> parse_bytes(std::string_view text) {
  constexpr std::string_view letters = "kmgtp";
  const std::size_t unit_at = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto count = parse_integer(text.substr(0, unit_at));
  const std::string unit = lower_case(trimmed(text.substr(unit_at)));
  for (std::size_t power = 0; count && power < letters.size(); ++power) {
    const std::string letter{letters[power]};
    const std::size_t shift = 10 * (power + 1);
    if ((unit == letter || unit == letter + "b" || unit == letter + "ib") &&
        *count < std::int64_t{1} << (60 - shift)) {
      return *count << shift;
    }
  }
  return fail(Reason::invalid, in_quotes(text) + " is not a size",
              "write a whole number with K, M, G, T or P, such as 500M or 100G");
}

std::string format_bytes(std::int64_t bytes) {
  constexpr auto units = words("KiB", "MiB", "GiB", "TiB", "PiB", "EiB");
  if (bytes < 1024) return fmt::format("{} B", bytes);
  std::size_t unit = 0;
  for (; bytes >= std::int64_t{1024} * 1024; bytes /= 1024) ++unit;
  return fmt::format("{:.1f} {}", static_cast<double>(bytes) / 1024, units.at(unit));
}

}  // namespace spillway

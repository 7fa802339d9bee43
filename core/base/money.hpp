#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/error.hpp"

namespace spillway {

// Millionths of the ledger's currency.
struct Money {
  std::int64_t micros = 0;

  auto operator<=>(const Money&) const = default;
  Money operator-() const { return {-micros}; }
  Money operator+(Money other) const { return {micros + other.micros}; }
  Money operator-(Money other) const { return {micros - other.micros}; }
  Money& operator+=(Money other) { return *this = *this + other; }
  Money& operator-=(Money other) { return *this = *this - other; }
};

// A million million units: low enough that a few such amounts still add up in 64 bits.
inline constexpr Money money_max{1'000'000'000'000'000'000};

// For sums of what others have signed.
constexpr Money bounded(Money sum) {
  return {std::clamp(sum.micros, -money_max.micros, money_max.micros)};
}

// Reads "12", "0.02" or "-1.500000". A seventh decimal place is an error, never rounded.
Result<Money> parse_money(std::string_view text);

// Always six decimal places.
std::string to_string(Money money);

}  // namespace spillway

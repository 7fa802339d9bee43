// Kubernetes' amounts: "100m", "1.5Gi", "129e6".
#pragma once

#include <compare>
#include <cstdint>
#include <string_view>

#include "core/base/error.hpp"

namespace spillway::kubernetes {

struct Quantity {
  __int128 thousandths = 0;  // Wide enough to add up any number of containers.

  bool operator==(const Quantity&) const = default;
  auto operator<=>(const Quantity&) const = default;
  Quantity operator+(Quantity other) const { return {thousandths + other.thousandths}; }
};

constexpr Quantity units(std::int64_t count) { return {__int128{count} * 1000}; }

// Exact, but rounded up to a thousandth. It refuses what is negative or over 2^63-1.
Result<Quantity> parse_quantity(std::string_view text);

// How many of `unit` it takes to hold the amount, or 2^63-1 if that is more.
std::int64_t rounded_up(Quantity amount, Quantity unit = units(1));

}  // namespace spillway::kubernetes

// What an allocation adds up to over time, and what that costs.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "core/base/money.hpp"
#include "core/job/allocation.hpp"

namespace spillway {

// A price left out is zero.
struct Prices {
  Money cpu_hour;
  Money memory_gib_hour;
  std::map<std::string, Money> gpu_hour;
  bool operator==(const Prices&) const = default;
};
void describe(Json& json, Prices& prices);

// A million units an hour. It keeps `cost_of` exact in 128 bits.
inline constexpr Money price_max{1'000'000'000'000};
Result<void> check_prices(const Prices& prices);

// Factors are in millionths. Each price is rounded half up.
inline constexpr Money unit_factor{1'000'000};
inline constexpr Money factor_max{1'000'000'000};
Prices scaled(Prices prices, Money factor);

struct Quantities {
  std::int64_t cpu_seconds = 0;
  std::int64_t memory_mib_seconds = 0;
  ByGpuType gpu_seconds;  // Types at zero are left out.
  bool operator==(const Quantities&) const = default;
};
void describe(Json& json, Quantities& quantities);

// These saturate instead of overflowing.
Quantities operator+(Quantities left, const Quantities& right);
Quantities operator-(const Quantities& left, const Quantities& right);
Quantities held_for(const Allocation& allocation, std::int64_t seconds);

// The exact sum, rounded once, half up, to a millionth. It stays within 0 and `money_max`.
Money cost_of(const Quantities& quantities, const Prices& prices);

}  // namespace spillway

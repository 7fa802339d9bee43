#include "core/pricing/prices.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "core/base/input_limits.hpp"

namespace spillway {
namespace {

__extension__ using Wide = __int128;

constexpr std::int64_t quantity_max = std::numeric_limits<std::int64_t>::max();

std::int64_t saturated(Wide value) {
  return static_cast<std::int64_t>(std::clamp<Wide>(value, -quantity_max, quantity_max));
}

Quantities combined(Quantities left, const Quantities& right, int sign) {
  const auto add = [&](std::int64_t& to, Wide value) { to = saturated(to + sign * value); };
  add(left.cpu_seconds, right.cpu_seconds);
  add(left.memory_mib_seconds, right.memory_mib_seconds);
  for (const auto& [type, seconds] : right.gpu_seconds) add(left.gpu_seconds[type], seconds);
  std::erase_if(left.gpu_seconds, [](const auto& entry) { return entry.second == 0; });
  return left;
}

}  // namespace

Result<void> check_prices(const Prices& prices) {
  const auto sane = [](Money price) { return price >= Money{} && price <= price_max; };
  if (sane(prices.cpu_hour) && sane(prices.memory_gib_hour) &&
      prices.gpu_hour.size() <= limits::node_shapes &&
      std::ranges::all_of(prices.gpu_hour, [&](const auto& entry) { return sane(entry.second); })) {
    return {};
  }
  return fail(Reason::invalid, "a price is out of range",
              fmt::format("use 0 to {} an hour, for at most {} GPU types", to_string(price_max),
                          limits::node_shapes));
}

Prices scaled(Prices prices, Money factor) {
  const auto scale = [&](Money& price) {
    price.micros = saturated((Wide{price.micros} * factor.micros + unit_factor.micros / 2) /
                             unit_factor.micros);
  };
  scale(prices.cpu_hour);
  scale(prices.memory_gib_hour);
  for (auto& [type, price] : prices.gpu_hour) scale(price);
  return prices;
}

Quantities operator+(Quantities left, const Quantities& right) {
  return combined(std::move(left), right, 1);
}

Quantities operator-(const Quantities& left, const Quantities& right) {
  return combined(left, right, -1);
}

Quantities held_for(const Allocation& allocation, std::int64_t seconds) {
  Quantities held{saturated(Wide{allocation.cpus} * seconds),
                  saturated(Wide{allocation.memory_mib} * seconds)};
  for (const auto& [type, count] : allocation.gpus) {
    if (count != 0 && seconds != 0) held.gpu_seconds[type] = saturated(Wide{count} * seconds);
  }
  return held;
}

Money cost_of(const Quantities& quantities, const Prices& prices) {
  constexpr Wide mib_per_gib = 1024;
  constexpr Wide divisor = 3600 * mib_per_gib;
  Wide sum = Wide{quantities.cpu_seconds} * prices.cpu_hour.micros * mib_per_gib +
             Wide{quantities.memory_mib_seconds} * prices.memory_gib_hour.micros;
  for (const auto& [type, seconds] : quantities.gpu_seconds) {
    const auto price = prices.gpu_hour.find(type);
    if (price != prices.gpu_hour.end()) sum += Wide{seconds} * price->second.micros * mib_per_gib;
  }
  return {saturated(std::clamp<Wide>((sum + divisor / 2) / divisor, 0, money_max.micros))};
}

void describe(Json& json, Prices& prices) {
  json.field("cpu_hour", prices.cpu_hour);
  json.field("memory_gib_hour", prices.memory_gib_hour);
  json.field("gpu_hour", prices.gpu_hour);
  if (json.reading() && !check_prices(prices)) json.refuse("holds a price that is out of range");
}

void describe(Json& json, Quantities& quantities) {
  json.field("cpu_seconds", quantities.cpu_seconds);
  json.field("memory_mib_seconds", quantities.memory_mib_seconds);
  json.field("gpu_seconds", quantities.gpu_seconds);
}

}  // namespace spillway

#include "chain/fees.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "chain/input_limits.hpp"
#include "core/pricing/prices.hpp"

namespace spillway::chain {
namespace {

// As measured on a node: see docs/operator/chain-money.md.
constexpr std::int64_t first_payment_gas = 880'000;
constexpr std::int64_t gas_per_reward = 1'700;

// The rest of the default max_gas covers what a week of blocks and of payments adds.
constexpr std::int64_t usable_gas_percent = 65;

// A fee is taken before its payment arrives.
constexpr std::int64_t fees_in_reserve = 2;

}  // namespace

__int128 with_margin(__int128 gas) { return gas * limits::chain::gas_margin_percent / 100; }

std::int64_t fee_for(std::int64_t gas, Money price) {
  const __int128 millionths = __int128{gas} * price.micros;
  return static_cast<std::int64_t>((millionths + unit_factor.micros - 1) / unit_factor.micros);
}

std::int64_t payment_gas(std::int64_t rewards_made) {
  const __int128 gas = with_margin(first_payment_gas + __int128{rewards_made} * gas_per_reward);
  return static_cast<std::int64_t>(std::min<__int128>(gas, limits::chain::gas));
}

Result<void> check_can_bill(std::int64_t gas, std::int64_t balance, const Fees& fees) {
  const std::int64_t fee = fee_for(gas, fees.gas_price);
  if (gas <= fees.max_gas * usable_gas_percent / 100) {
    if (balance >= fees_in_reserve * fee) return {};
    return fail(Reason::insufficient_credit,
                fmt::format("the site's account holds {0}{2}, and needs {1}{2} for the fees of its "
                            "payments",
                            balance, fees_in_reserve * fee, fees.denom),
                funding_advice(fees.denom));
  }
  return fail(Reason::too_large,
              fmt::format("a payment now needs about {} gas, which is over {}% of max_gas, {}", gas,
                          usable_gas_percent, fees.max_gas),
              fmt::format("raise [chain] max_gas, if a fee of {}{} for each payment is worth it",
                          fee, fees.denom));
}

std::string funding_advice(const std::string& denom) {
  return fmt::format(
      "send it some {0}; by default the chain refuses each transfer of 10000{0} or more", denom);
}

}  // namespace spillway::chain

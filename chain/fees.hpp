// What a transaction costs, and what a payment would cost on a chain of some age. No I/O.
#pragma once

#include <cstdint>
#include <string>

#include "core/base/error.hpp"
#include "core/base/money.hpp"

namespace spillway::chain {

struct Fees {
  std::string denom = "uve";
  Money gas_price{25'000};  // In coins.
  std::int64_t max_gas = 10'000'000;
};

// The gas to ask for, if a trial used this much. It can pass the range of 64 bits.
__int128 with_margin(__int128 gas);

// In coins, rounded up. `gas` is at most `limits::chain::gas`.
std::int64_t fee_for(std::int64_t gas, Money price);

// With the margin. Each payment reads every reward that the chain has ever made.
std::int64_t payment_gas(std::int64_t rewards_made);

// Whether a site with this balance can afford a new job's payments, at `gas` each. It fails while
// there is still room to pay for the jobs that are under way.
Result<void> check_can_bill(std::int64_t gas, std::int64_t balance, const Fees& fees);

// How to get coins into an account.
std::string funding_advice(const std::string& denom);

}  // namespace spillway::chain

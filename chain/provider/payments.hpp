// When a job's debt is worth a payment. Each costs a fee, and makes every later one dearer. No I/O.
#pragma once

#include "chain/provider/intake.hpp"
#include "chain/provider/order.hpp"

namespace spillway::chain {

// How a job stands with its escrow.
struct Debt {
  std::int64_t paid = 0;
  Timestamp since;       // The start of the first record that is not paid in full.
  std::int64_t gas = 0;  // That a payment would need.
};

// Whether the escrow can pay the site just now.
bool can_pay(const JobOnChain& seen, const ProviderSettings& settings);

// The coins to take now, for all records so far. It is 0 if they can wait.
std::int64_t coins_due(const Order& order, const JobOnChain& seen, const Debt& debt,
                       const ProviderSettings& settings);

}  // namespace spillway::chain

#include "chain/provider/payments.hpp"

namespace spillway::chain {
namespace {

constexpr std::int64_t fees_per_payment = 20;  // So a fee is at most 5% of its payment.
// A debt may reach this part of what the job has paid, so that even a dear job pays some 30 times
// in a week. A share of the escrow would let a customer choose how much it can leave unpaid.
constexpr std::int64_t part_of_paid = 4;

}  // namespace

bool can_pay(const JobOnChain& seen, const ProviderSettings& settings) {
  return seen.escrow && seen.escrow->state == "active" &&
         seen.escrow->recipient == settings.key.address() &&
         seen.now < seen.escrow->expires_at.second &&
         amount_of(seen.escrow->amount, settings.fees.denom);
}

std::int64_t coins_due(const Order& order, const JobOnChain& seen, const Debt& debt,
                       const ProviderSettings& settings) {
  if (!can_pay(seen, settings)) return 0;
  const std::int64_t funds = *amount_of(seen.escrow->amount, settings.fees.denom);
  // The chain cannot give money back, so a rebate comes off what is still to be paid.
  const std::int64_t total = std::min(in_coins(order.total, order.rate), funds);
  const std::int64_t owed = total - debt.paid;
  const bool cannot_wait = is_final(order.status.state) || total == funds ||
                           seen.now > seen.escrow->expires_at.second - limits::chain::escrow_margin;
  const std::int64_t threshold = std::max(
      fees_per_payment * fee_for(debt.gas, settings.fees.gas_price), debt.paid / part_of_paid);
  return owed > 0 && (cannot_wait || owed >= threshold) ? owed : 0;
}

}  // namespace spillway::chain

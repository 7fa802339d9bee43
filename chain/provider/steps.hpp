// The messages that take the chain from what it shows of a job to what the site knows. No I/O.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "chain/provider/intake.hpp"
#include "chain/provider/order.hpp"

namespace spillway::chain {

// Messages that go in one transaction, or are set aside together.
struct Step {
  std::string subject;  // "the payment for JOB-7"
  std::vector<Message> messages;
  std::string needs;      // The subject of a step that must not be left behind.
  std::size_t grain = 1;  // So many of its messages can go without the rest.
};

// Whether a report on the job would need more than `max_gas`, so that none is ever tried.
bool exceeds_max_gas(const Posting& posting, const Fees& fees);

// Whether the escrow can pay the site just now.
bool can_pay(const JobOnChain& seen, const ProviderSettings& settings);

// `paid` is what the escrow has paid, and `unpaid` the first records beyond that.
std::vector<Step> steps_for(const Order& order, const JobOnChain& seen, std::int64_t paid,
                            std::span<const Instalment> unpaid, const ProviderSettings& settings);

}  // namespace spillway::chain

// The messages that take the chain from what it shows of a job to what the site knows. No I/O.
#pragma once

#include <string>
#include <vector>

#include "chain/provider/payments.hpp"

namespace spillway::chain {

inline constexpr std::string_view payment_subject = "the payment for ";

// Messages that go in one transaction, or are set aside together.
struct Step {
  std::string subject;  // "the payment for JOB-7"
  std::vector<Message> messages;
  std::string needs;       // The subject of a step that must not be left behind.
  std::int64_t coins = 0;  // Only a payment has these. Its messages cannot go one at a time.
  std::int64_t gas = 0;    // Its estimate.
};

// Whether a report on the job would need more than `max_gas`, so that none is ever tried.
bool exceeds_max_gas(const Posting& posting, const Fees& fees);

std::vector<Step> steps_for(const Order& order, const JobOnChain& seen, const Debt& debt,
                            const ProviderSettings& settings);

}  // namespace spillway::chain

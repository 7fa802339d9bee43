// From a chain's job and its escrow to an ordinary request. No I/O.
#pragma once

#include "chain/provider/receipt.hpp"
#include "chain/provider/settings.hpp"
#include "core/pricing/offering.hpp"
#include "core/request/request.hpp"

namespace spillway::chain {

// One job as the chain has it at one height.
struct JobOnChain {
  Posting posting;
  std::optional<Escrow> escrow;
  Timestamp now;
  std::string partition;   // That its offer sells.
  bool is_closed = false;  // The site takes no new job, since the chain might not pay for it.
};

// Without its expiry, which the escrow decides. An error is the reason that the customer reads.
Result<JobRequest> request_of(const JobOnChain& seen, const Offering& offering,
                              const ProviderSettings& settings, Money rate);

// For an error of `request_of` or `check_escrow`.
Explanation explain_refusal(const Error& error);

// The customer has yet to create the escrow, or to name its recipient.
bool awaits_escrow(const JobOnChain& seen);

// When the job must have started, if the escrow covers a full run.
Result<Timestamp> check_escrow(const JobOnChain& seen, const JobRequest& request,
                               const std::string& denom, Money rate);

// The request as the receipt has it. Only its digest shows whether it is the same.
std::optional<JobRequest> request_under(const Receipt& receipt, const JobOnChain& seen,
                                        const ProviderSettings& settings);

}  // namespace spillway::chain

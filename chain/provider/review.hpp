// What the daemon is to be told of a job, now that the chain has been seen. No I/O.
#pragma once

#include <optional>

#include "chain/provider/intake.hpp"
#include "chain/provider/order.hpp"

namespace spillway::chain {

struct FeedUpdate {
  FeedKind kind = FeedKind::request;
  std::string signed_request;
};

// Moves the order on. While there is no `offering`, no job is judged.
std::optional<FeedUpdate> review(Order& order, const JobOnChain& seen,
                                 const std::optional<Offering>& offering,
                                 const ProviderSettings& settings);

// Whether a customer that was refused at once may still be funding the job.
bool may_get_escrow(const JobOnChain& seen, const ProviderSettings& settings);

}  // namespace spillway::chain

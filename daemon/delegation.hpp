// The site's own check of a request that a member or a workflow has signed.
#pragma once

#include "core/market.hpp"
#include "daemon/job/job.hpp"

namespace spillway {

// The request, if the pinned key signed it, or a key that its handovers and grants lead to.
Result<JobRequest> open_tenants_request(const FeedEntry& entry, const PublicKey& pinned);

// The key at the root of a request's grants, unverified.
std::optional<PublicKey> claimed_tenant_key(std::string_view signed_request);

// Holds a request against its grants' budgets and its head's life, and gives the job its parent.
Result<void> check_allowance(Job& job, const JobRequest& request, Journal& journal, Timestamp now);

Track track_of(const JobRequest& request);

}  // namespace spillway

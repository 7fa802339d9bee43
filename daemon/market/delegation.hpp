// The site's own check of a request that a member or a workflow has signed.
#pragma once

#include "core/ports/market.hpp"
#include "daemon/journal/journal.hpp"

namespace spillway {

// The request, if the pinned key signed it, or a key that its handovers and grants lead to.
Result<JobRequest> open_tenants_request(const FeedEntry& entry, const PublicKey& pinned);

// The key at the root of a request's grants, unverified.
std::optional<PublicKey> claimed_tenant_key(std::string_view signed_request);

// The id of the head of its workflow, if it has one. That must be at this site, and not long ended.
Result<std::string> parent_of(const JobRequest& request, const std::string& market,
                              Journal& journal, Timestamp now);

// Holds a request against what is left of each of its grants.
Result<void> check_budgets(const JobRequest& request, Journal& journal);

Track track_of(const JobRequest& request);

}  // namespace spillway

// Where a draft is to run.
#pragma once

#include "cli/submit/job_draft.hpp"

namespace spillway::cli {

struct Route {
  std::vector<Candidate> candidates;  // The first `stops` are where the job waits, in that order.
  std::size_t stops = 1;
  Money ceiling;  // At each of them.

  [[nodiscard]] const Candidate& first() const { return candidates.front(); }
};

// Binds each dependency to its job's request. A draft that names no site gets its workflow's, that
// job's, or else the tenant's default. It tells the notices. `caller` is unset where there is no
// key.
Route plan_route(JobDraft& draft, ledger::Client& client,
                 const std::optional<ledger::Party>& caller, std::span<const ledger::Offer> offers);

}  // namespace spillway::cli

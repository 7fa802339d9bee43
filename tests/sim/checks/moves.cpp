// A job that may move runs at one site at most, and that is the one where the ledger has it.
#include <ranges>

#include "tests/sim/checks/review.hpp"

namespace spillway::sim {

void check_elsewhere(Review& review, const JobTruth& job) {
  const auto has_run = [](const JobTruth& copy) {
    return std::ranges::any_of(std::views::values(copy.tasks), &TaskTruth::has_started);
  };
  if (!has_run(job)) return;
  // A script that erases its claim leaves the site nothing to know of its start by.
  const Cause erased{KnownLimit::altered_claim, job.erases_claims()};
  review.findings.require(Promise::one_start, job.id, !has_run(*job.twin), "ran at two sites",
                          {erased});
  const bool was_forgotten =
      job.closed_by_ledger && review.world.lost_by_ledger.meets(job.posted_at, review.world.now());
  review.findings.require(Promise::one_start, job.id, false,
                          "ran at another site than the ledger says",
                          {erased, {KnownLimit::ledger_lost, was_forgotten}});
}

}  // namespace spillway::sim

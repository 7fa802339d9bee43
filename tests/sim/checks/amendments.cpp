// An amendment takes effect once or not at all, and the escrow follows it.
#include <ranges>

#include "core/request/amendment.hpp"
#include "tests/sim/checks/review.hpp"

namespace spillway::sim {

void take_verdict(World& world, const StatusReport& report) {
  JobTruth& job = world.jobs.at(report.request);
  const AmendmentVerdict& verdict = *report.verdict;
  AmendmentTruth& known = job.amendments.at(verdict.amendment);
  const bool is_applied = !verdict.refusal;
  const bool is_new = !known.is_applied.has_value();
  world.findings.require(
      Promise::one_charge, job.id, known.is_applied.value_or(is_applied) == is_applied,
      "had an amendment both applied and refused",
      {{KnownLimit::journal_lost, job.lost_by_journal.meets(job.posted_at, world.now())}});
  if (is_new) {
    world.note(is_applied ? "amendments applied" : "amendments refused",
               "job " + job.id + " " + verdict.refusal.text);
  }
  if (std::exchange(known.is_applied, is_applied) == true || !is_applied) return;
  job.amended_at = world.now();
  job.first_walltime = job.first_walltime.value_or(job.walltime());
  job.request = amended(job.request, peek_amendment(verdict.amendment).value());
  job.full_run = known.full_run;
}

void check_escrow(World& world, const JobTruth& job, const ledger::Job& shown) {
  if (!shown.amendment || shown.amendment->outcome == ledger::AmendmentOutcome::proposed ||
      is_final(shown.status.state) || world.lost_by_ledger.meets(world.epoch, world.now()))
    return;
  world.findings.require(Promise::one_charge, job.id,
                         shown.held + shown.cost.value_or(Money{}) == shown.ceiling,
                         "holds another amount than its amended ceiling leaves");
}

void check_amendments(Review& review, const JobTruth& job, const ledger::Job& shown) {
  if (job.amendments.empty()) return;
  const Cause is_lost{KnownLimit::journal_lost,
                      job.lost_by_journal.meets(job.posted_at, review.world.now())};
  const Cause lacks_key{
      KnownLimit::ledger_lost,
      review.world.lost_by_ledger.meets(job.posted_at, review.world.now()) &&
          std::ranges::any_of(std::views::values(job.amendments), &AmendmentTruth::has_new_key)};
  review.findings.require(
      Promise::true_state, job.id,
      shown.resources == job.request.spec.resources && shown.ceiling == job.request.ceiling,
      "has other terms on the ledger than at its site", {is_lost, lacks_key});
  const Resources& asked = job.request.spec.resources;
  for (const TaskTruth& task : std::views::values(job.tasks)) {
    for (const RunTruth& run : task.runs) {
      // The job then passed for one that had not started.
      const Cause was_undone{KnownLimit::rolled_back, run.crashed_at && run.showings.empty()};
      const Cause posed{KnownLimit::altered_claim, job.script == Script::poses_as_wrapper};
      review.findings.require(Promise::signed_work, job.id,
                              !run.script_started || job.was_enlarged ||
                                  (run.allocation.cpus == (*asked.cpus_per_task + 1) / 2 * 2 &&
                                   run.allocation.memory_mib == asked.memory->mib),
                              "ran in another shape than its terms have",
                              {is_lost, was_undone, posed});
    }
  }
}

}  // namespace spillway::sim

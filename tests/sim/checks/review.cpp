// Goes through each job at a seed's end, and adds up the books.
#include "tests/sim/checks/review.hpp"

#include <ranges>

namespace spillway::sim {
namespace {

// The longest pause before the daemon tries again, and a call that was under way.
constexpr Seconds retry_time{9};

void read_statuses(Review& review, const JobTruth& job, const ledger::Job& shown) {
  auto& statuses = review.statuses[shown.request];
  for (const TaskIndex index : std::views::keys(job.tasks)) statuses[index] = shown.status;
  if (!shown.array) return;
  const auto page = review.books.tasks(admin, job.id, "").value();
  JobState first_other = JobState::completed;
  for (const ledger::Task& task : page.items) {
    statuses[task.status.task] = task.status.status;
    if (first_other == JobState::completed) first_other = task.status.status.state;
  }
  review.findings.require(Promise::true_state, job.id, shown.status.state == first_other,
                          "has another state than its first task that did not complete",
                          {{KnownLimit::closed_by_ledger, job.closed_by_ledger.has_value()},
                           {KnownLimit::journal_lost,
                            job.lost_by_journal.meets(job.posted_at, review.final_time(job))}});
}

Money charged_for(Review& review, const Digest& digest) {
  Money total;
  for (const Charges& each : std::views::values(review.charges[digest])) total += each.amount;
  return total;
}

// Returns what the tenant paid.
Money check_cost(Review& review, const JobTruth& job, const ledger::Job& shown) {
  const Money charged = charged_for(review, shown.request);
  const bool is_unpaid = *shown.cost < charged;
  // A restored journal does not know that the job had ended, and signs for a run that came since
  // or that passed for a refusal, or that an earlier restore had forgotten when the cancel came.
  const bool was_revived =
      (job.erases_claims() || job.cancelled_at ||
       std::ranges::any_of(std::views::values(job.tasks), &TaskTruth::requeued_after_end)) &&
      job.lost_by_journal.meets(job.posted_at, review.world.now());
  review.findings.require(Promise::one_charge, job.id, *shown.cost == charged,
                          "did not cost what its records add up to",
                          {{KnownLimit::closed_by_ledger, is_unpaid && job.closed_by_ledger},
                           {KnownLimit::journal_lost, is_unpaid && was_revived}});
  return *shown.cost;
}

}  // namespace

Review::Review(World& its_world, ledger::Books& its_books)
    : world(its_world), findings(world.findings), books(its_books), lag(world.slurm.lag()) {
  for (const Trouble* each : {&world.daemon_down, &world.journal_full, &world.worker_dead})
    forgetful.add(each->times());
  // A call that waited in a frozen controller is served later, and its answer may come too late.
  forgetful.add(world.controller_frozen.times(), Seconds{4});
  blind.add(world.daemon_down.times(), Seconds{1});
  blind.add(world.worker_dead.times(), Seconds{2});
  for (const Trouble* each :
       {&world.journal_full, &world.controller_down, &world.controller_frozen})
    blind.add(each->times(), retry_time);
  blind_or_stalled = blind;
  blind_or_stalled.add(world.workspace_hung.times(), Seconds{1});
}

bool Review::was_end_shown(const JobTruth& job, const RunTruth& run) const {
  const bool is_true_end =
      !run.crashed_at || (run.ends.size() == 1 && run.ends.front().at > run.crashed_at);
  return (run.is_accounted && is_true_end) ||
         std::ranges::any_of(run.showings, [&](const Showing& showing) {
           return showing.has_ended && was_kept(job, showing.at);
         });
}

void check_promises(World& world, ledger::Books& books, const std::vector<AuditEntry>& audit,
                    Takings& takings) {
  Review review{world, books};
  read_chain(review);
  for (const auto& [digest, job] : world.jobs) {
    if (job.forgotten_by_ledger || job.is_elsewhere) continue;
    const ledger::Job shown = books.job(admin, job.id).value();
    read_statuses(review, job, shown);
    check_amendments(review, job, shown);
    takings.paid += check_cost(review, job, shown);
  }
  for (const auto& [digest, job] : world.jobs) {
    review.findings.require(Promise::one_charge, job.id,
                            charged_for(review, digest) <= job.request.ceiling,
                            "was charged over its ceiling");
    if (job.is_elsewhere) {
      check_elsewhere(review, job);
      continue;
    }
    check_cost_bound(review, job);
    for (const auto& [index, task] : job.tasks) {
      check_starts(review, job, index);
      check_charges(review, digest, index);
      if (!job.forgotten_by_ledger)
        check_state(review, job, index, review.statuses.at(digest).at(index));
    }
  }
  check_smuggled(review, audit);
  for (const Digest& digest : std::views::keys(review.charges))
    takings.charged += charged_for(review, digest);
}

void check_books(Findings& findings, ledger::Books& books, const Takings& takings) {
  const auto& [paid, charged] = takings;
  const auto trial = books.trial_balance().value();
  findings.require(
      Promise::one_charge,
      trial.balanced && trial.tenants_held == Money{} && trial.sites_earned == paid &&
          trial.tenants_available + paid == Money{credit_each.micros * std::ssize(tenants)},
      "money was not conserved");
  findings.require(Promise::one_charge, paid + trial.unpaid == charged,
                   "the books and the signed records differ");
}

}  // namespace spillway::sim

// A task is billed for the seconds that it used, at the size that it had, and not after its cancel.
#include <fmt/core.h>

#include <ranges>

#include "tests/sim/checks/review.hpp"

namespace spillway::sim {
namespace {

constexpr Seconds cancel_grace{30};

// Then its records stop at the ceiling.
bool may_reach_ceiling(const JobTruth& job) {
  Money most;
  for (const TaskTruth& task : std::views::values(job.tasks)) {
    for (const RunTruth& run : task.runs)
      most += cost_of(job, run, std::min(run.seconds_shown, job.walltime()));
  }
  return most > job.request.ceiling;
}

void check_seconds(Review& review, const JobTruth& job, TaskIndex index, const Charges& charges,
                   bool is_at_ceiling) {
  Billable sum;
  for (const RunTruth& run : job.tasks.at(index).runs) {
    const Billable each = billable(review, job, run);
    sum.least += each.least;
    sum.most += each.most;
    sum.below.insert(sum.below.end(), each.below.begin(), each.below.end());
    sum.above.insert(sum.above.end(), each.above.begin(), each.above.end());
  }
  std::int64_t billed = 0;
  for (const Meter& meter : std::views::values(charges.runs)) billed += meter.seconds;
  if (sum.most > 0) {
    review.world.note(sum.least == sum.most ? "charges checked to the second"
                                            : "charges checked between two bounds");
  }
  const auto problem = fmt::format("had task {} billed for {} s, where the truth is {} to {}",
                                   index, billed, sum.least, sum.most);
  review.findings.require_no_excess(Promise::one_charge, job.id, billed - sum.most, problem,
                                    sum.above);
  if (is_at_ceiling) return;
  review.findings.require_no_excess(Promise::one_charge, job.id, sum.least - billed, problem,
                                    sum.below);
}

void check_sizes(Review& review, const JobTruth& job, const TaskTruth& task,
                 const Charges& charges) {
  for (const Meter& meter : std::views::values(charges.runs)) {
    const auto has_that_size = [&](const RunTruth& run) {
      return held_for(run.allocation, meter.seconds) == meter.quantities;
    };
    review.findings.require(Promise::one_charge, job.id,
                            meter.seconds == 0 || task.has_run(has_that_size),
                            "was billed for a size that it never had");
  }
}

void check_cancel(Review& review, const JobTruth& job, const TaskTruth& task,
                  const Charges& charges) {
  const World& world = review.world;
  const Timestamp cancel = std::min(job.cancelled_at.value_or(Timestamp::max()),
                                    task.cancelled_at.value_or(Timestamp::max()));
  const Timestamp done = review.billed_by(job);
  const bool is_undated = world.clock_steps.meets(world.epoch, done) &&
                          world.daemon_down.times().meets(job.posted_at, done);
  review.findings.require(Promise::one_charge, job.id,
                          charges.credited_from.value_or(cancel) >= cancel,
                          "was credited for time before its cancel",
                          {{KnownLimit::clock_stepped, is_undated && cancel < Timestamp::max()}});
  if (cancel == Timestamp::max()) return;
  Money late;
  for (const Meter& meter : std::views::values(charges.runs)) {
    if (meter.seconds <= 0) continue;
    const auto seconds =
        std::clamp((*meter.until - cancel - cancel_grace).count(), {}, meter.seconds);
    late += Money{meter.total.micros * seconds / meter.seconds};
  }
  review.findings.require(Promise::one_charge, job.id, charges.credited >= late,
                          "was charged for long after its cancel",
                          {{KnownLimit::ledger_lost, world.lost_by_ledger.meets(cancel, cancel)},
                           {KnownLimit::clock_stepped, is_undated}});
}

}  // namespace

void check_charges(Review& review, const Digest& digest, TaskIndex index) {
  const JobTruth& job = review.world.jobs.at(digest);
  const Charges& charges = review.charges[digest][index];
  check_seconds(review, job, index, charges, may_reach_ceiling(job));
  check_sizes(review, job, job.tasks.at(index), charges);
  check_cancel(review, job, job.tasks.at(index), charges);
}

}  // namespace spillway::sim

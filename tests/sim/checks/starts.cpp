// A script starts at most once, only when it may, and runs no longer than it may.
#include <fmt/core.h>

#include <ranges>

#include "tests/sim/checks/review.hpp"

namespace spillway::sim {
namespace {

using enum KnownLimit;

constexpr Seconds census_time{2};

void check_once(Review& review, const JobTruth& job, const TaskTruth& task) {
  const RunTruth* before = nullptr;
  std::vector<const RunTruth*> starts;
  for (const RunTruth& run : task.runs) {
    if (run.script_started) starts.push_back(&run);
  }
  std::ranges::sort(starts, {}, &RunTruth::script_started);
  for (const RunTruth* run : starts) {
    const RunTruth* earlier = std::exchange(before, run);
    if (!earlier) continue;
    // With only its folder gone, Slurm's record still shows the daemon that it ran.
    const bool is_record_gone =
        !task.rollbacks.empty() || task.landed_late || !review.was_end_shown(job, *earlier) ||
        (earlier->was_requeued && review.world.slurm.prolog != Prolog::none) ||
        job.lost_by_journal.meets(task.submits.front(), run->start);
    review.findings.require(Promise::one_start, job.id,
                            run->id == earlier->id && run->restart > earlier->restart, "ran twice",
                            {{altered_claim, job.script == Script::poses_as_wrapper ||
                                                 (job.erases_claims() && is_record_gone)}});
  }
}

// A daemon whose first view fails cannot tell whether a backup has just taken over.
bool may_have_changed_controller(const World& world, Timestamp until) {
  return std::ranges::any_of(
      std::array{&world.controller_down, &world.controller_frozen, &world.worker_dead},
      [&](const Trouble* each) { return each->times().meets(world.epoch, until); });
}

void check_not_revived(Review& review, const JobTruth& job, const TaskTruth& task,
                       const RunTruth& run) {
  const Timestamp at = *run.wrapper_at;
  for (const RecordEnd& end : task.ends) {
    if (end.state != SlurmState::cancelled || end.by != Actor::operator_ || end.at >= at) continue;
    const auto is_after = [&](Timestamp crash) { return crash >= end.at && crash <= at; };
    review.findings.require(
        Promise::one_start, job.id, false, "started after an operator had cancelled it",
        {{late_submit, task.landed_late},
         {refused_launch, review.world.slurm.prolog == Prolog::none &&
                              may_have_changed_controller(review.world, end.at) &&
                              task.has_run([&](const RunTruth& each) {
                                return each.was_ended_by(Actor::operator_) && !each.script_started;
                              })},
         {rolled_back, std::ranges::any_of(task.rollbacks, is_after)},
         {cancel_unrecorded, review.world.controller_down.times().meets(task.submits.front(), at) ||
                                 review.blind.meets(task.submits.front(), end.at + review.lag)},
         {journal_lost, job.lost_by_journal.meets(job.posted_at, at)}});
  }
  const bool is_late = job.final_at && run.script_started > job.final_at;
  review.findings.require(
      Promise::true_state, job.id, !is_late, "started after its final state",
      {{closed_by_ledger, job.closed_by_ledger.has_value()},
       {requeued_after_end, run.follows_completion},
       {late_submit, task.landed_late && job.lost_by_journal.meets(job.posted_at, at)},
       {rolled_back, run.restart > 0 && !task.rollbacks.empty()},
       {altered_claim, job.erases_claims()}});
  review.findings.require(Promise::true_state, job.id, !job.forgotten_by_ledger,
                          "ran, but was not handed back to the restored ledger");
}

void check_dependency(Review& review, const JobTruth& job, TaskIndex index, Ticks start,
                      const Dependency& dependency) {
  const JobTruth& precedent = review.world.jobs.at(dependency.request);
  if (dependency.kind == After::start) return;
  const bool corresponds = dependency.kind == After::own_tasks_success &&
                           precedent.request.spec.array && precedent.tasks.contains(index);
  const bool needs_success = is_one_of(dependency.kind, After::success, After::own_tasks_success);
  for (const auto& [awaited, task] : precedent.tasks) {
    if (corresponds && awaited != index) continue;
    const auto has_begun = [&](const RunTruth& run) {
      return run.script_started && run.script_started <= start;
    };
    review.findings.require(
        Promise::signed_work, job.id,
        !needs_success || (task.has_finished() && precedent.exit_code == 0),
        "started although its dependency failed",
        {{altered_claim, precedent.erases_claims() && task.has_run(&RunTruth::shared_its_id)}});
    review.findings.require(Promise::signed_work, job.id,
                            !task.has_started() || task.has_run(has_begun),
                            "started before its dependency",
                            {{closed_by_ledger, precedent.closed_by_ledger.has_value()}});
  }
}

// The daemon ends a run at its walltime, and the run's wrapper does if the daemon is away.
void check_length(Review& review, const JobTruth& job, const RunTruth& run) {
  const std::int64_t used = run.seconds - (*run.wrapper_at - run.start).count();
  if (used <= job.walltime()) return;
  const Timestamp end = run.ends.size() == 1 && run.seconds == run.seconds_shown
                            ? run.ends.front().at
                            : run.crashed_at.value_or(run.last_moment());
  const Timestamp due = end - Seconds{used - job.walltime()};
  // A run in doubt must first be found alive, and a forged claim frees its unseen start.
  const Seconds patience = run.crashed_at ? 3 * review.lag + Seconds{5} : review.lag;
  const Seconds slack = review.blind_or_stalled.after_clear(due, patience) - due;
  const bool is_prolog_hidden = review.world.slurm.prolog == Prolog::nodes_hidden;
  const std::int64_t freed =
      (review.blind_or_stalled.after_clear(*run.wrapper_at, review.lag) - run.start).count() +
      (is_prolog_hidden ? batch_start_timeout : 0);
  const bool is_forged = job.script == Script::forges_claim;
  review.findings.require(
      Promise::signed_work, job.id,
      used <= job.walltime() + slack.count() + (is_forged ? freed : 0), "ran far past its walltime",
      {{journal_lost, job.lost_by_journal.meets(job.posted_at, run.last_moment())}});
}

void check_gpu(Review& review, const JobTruth& job, const RunTruth& run) {
  if (!run.allocation.gpus.contains(unpriced_gpu)) return;
  review.findings.require(
      Promise::one_charge, job.id,
      run.start + Seconds{run.seconds} <= review.noticed_by(run.launch_at),
      "kept a GPU that has no price",
      {{journal_lost, job.lost_by_journal.meets(job.posted_at, run.last_moment())}});
}

// The model's Slurm gives all jobs the same priority, so only the daemon's holds keep the order.
void check_local_first(Review& review, const JobTruth& job, const TaskTruth& task,
                       const RunTruth& run) {
  if (review.world.slurm.policy == LocalJobsPolicy::equal || !run.passed_local_job_of) return;
  const Timestamp since = std::max(*run.passed_local_job_of, run.queued_at);
  review.findings.require(Promise::signed_work, job.id,
                          run.start <= review.noticed_by(since + census_time),
                          "started ahead of a local job",
                          {{rolled_back, !task.rollbacks.empty()},
                           {late_submit, task.landed_late},
                           {closed_by_ledger, job.closed_by_ledger.has_value()},
                           {journal_lost, job.lost_by_journal.meets(job.posted_at, run.start)}});
}

// What is surely spent at that start, and a full run of each script that runs.
Money worst_case_at(const Review& review, const JobTruth& job, const RunTruth& starting) {
  Money total;
  for (const TaskTruth& task : std::views::values(job.tasks)) {
    for (const RunTruth& run : task.runs) {
      if (!run.script_started || run.script_started > starting.script_started) continue;
      const Timestamp end =
          run.script_finished ? run.finished_at : run.crashed_at.value_or(run.last_moment());
      Billable bill = billable(review, job, run);
      for (const Allowance& each : bill.below)
        bill.least -= std::max<std::int64_t>(each.seconds, 0);
      total += &run == &starting || end > *starting.wrapper_at
                   ? job.full_run
                   : cost_of(job, run, std::max<std::int64_t>(bill.least, 0));
    }
  }
  return total;
}

}  // namespace

void check_cost_bound(Review& review, const JobTruth& job) {
  if (!job.request.spec.max_cost) return;
  const auto any_task = [&](auto test) {
    return std::ranges::any_of(std::views::values(job.tasks), test);
  };
  for (const TaskTruth& task : std::views::values(job.tasks)) {
    for (const RunTruth& run : task.runs) {
      if (!run.script_started) continue;
      const Money worst = worst_case_at(review, job, run);
      review.findings.require(
          Promise::signed_work, job.id, worst <= job.request.ceiling,
          fmt::format("started a task with a worst case of {}, over its bound of {}",
                      to_string(worst), to_string(job.request.ceiling)),
          {{rerun_unfunded, any_task([](const TaskTruth& each) {
              return each.has_run(
                  [](const RunTruth& other) { return other.restart > 0 && other.script_started; });
            })},
           {rolled_back, any_task([](const TaskTruth& each) { return !each.rollbacks.empty(); })},
           {journal_lost, job.lost_by_journal.meets(job.posted_at, run.start)}});
    }
  }
}

void check_starts(Review& review, const JobTruth& job, TaskIndex index) {
  const TaskTruth& task = job.tasks.at(index);
  const Conditions& conditions = job.request.spec.conditions;
  check_once(review, job, task);
  for (const RunTruth& run : task.runs) {
    check_local_first(review, job, task, run);
    if (!run.script_started) continue;
    check_not_revived(review, job, task, run);
    check_length(review, job, run);
    check_gpu(review, job, run);
    review.findings.require(
        Promise::signed_work, job.id,
        !conditions.held || run.script_started >= job.released_at.value_or(Ticks::max()),
        "started while it was held");
    for (const Dependency& each : conditions.dependencies)
      check_dependency(review, job, index, *run.script_started, each);
  }
}

}  // namespace spillway::sim

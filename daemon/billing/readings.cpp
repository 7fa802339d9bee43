#include "daemon/billing/readings.hpp"

#include <algorithm>
#include <set>

#include "core/request/grant.hpp"
#include "daemon/job/guard.hpp"
#include "daemon/job/yielding.hpp"

namespace spillway {
namespace {

bool shows_true_end(const Run& run) {
  return !is_on(Guard::vouching) || (run.has_ended() && !run.is_ghost() && !run.ended_unvouched());
}

std::int64_t shown_seconds(const Run& run) {
  if (run.is_excused()) return 0;
  const std::int64_t seconds = shows_true_end(run) ? run.seconds() : run.vouched().seconds;
  return std::max<std::int64_t>(seconds - (is_on(Guard::free_setup) ? run.setup_seconds() : 0), 0);
}

std::vector<Stretch> stretches_after_setup(const Run& run) {
  std::vector<Stretch> stretches = run.stretches();
  for (Stretch& each : stretches)
    each.from_second = std::max<std::int64_t>(each.from_second - run.setup_seconds(), 0);
  return stretches;
}

std::optional<Relief> relief_of(const Job& job, const Run& run) {
  if (run.state() == SlurmState::node_failed || run.is_excused()) return Relief::node_failure;
  if ((run.was_preempted() && !job.request().preemptible) || is_short_yield(job, run))
    return Relief::preemption;
  if (run.is_ghost() || run.ended_unvouched() || run.was_shortened()) return Relief::process_gone;
  return std::nullopt;
}

bool is_free(std::optional<Relief> relief) { return relief && relief != Relief::process_gone; }

// Of the attempts at one execution, the one that Slurm shows running longest at the tenant's cost.
template <class MaybeConstRun>
MaybeConstRun* billed_run(const Job& job, std::span<MaybeConstRun> runs, std::int64_t slot) {
  MaybeConstRun* longest = nullptr;
  const auto rank = [&](const Run& run) {
    return std::tuple{is_free(relief_of(job, run)) ? 0 : shown_seconds(run), shown_seconds(run),
                      !run.is_excused(), !run.declined()};
  };
  for (auto& run : runs) {
    if (run.slot() == slot && run.start() && (!longest || rank(run) > rank(*longest)))
      longest = &run;
  }
  return longest;
}

Reading reading_of(const Job& job, TaskIndex index, const Run& run) {
  const auto relief = relief_of(job, run);
  const bool free = is_free(relief);
  const std::int64_t former_limit =
      run.until() <= job.progress().shortened_at ? job.progress().longest_minutes * 60 : 0;
  const std::int64_t seconds =
      std::min(shown_seconds(run), std::max(walltime_seconds(job), former_limit));
  const Timestamp until = shows_true_end(run) ? run.until() : run.vouched().until;
  const Timestamp start = *run.start() + Seconds{run.setup_seconds()};
  return {.task = index,
          .run = run.slot(),
          .slurm_job_id = run.id(),
          .start = start,
          .until = std::max(start, until - Seconds{shown_seconds(run) - seconds}),
          .seconds = free ? 0 : seconds,
          .stretches = stretches_after_setup(run),
          .exact = shows_true_end(run) || free,
          .relief = relief,
          .cpu_used_seconds = run.used().cpu_seconds};
}

std::set<std::int64_t> slots_of(const Task& task) {
  std::set<std::int64_t> slots;
  for (const Run& run : task.runs()) slots.insert(run.slot());
  return slots;
}

// Slurm has gone on to a later run or has queued one, and has no more to say of this one.
bool is_past(const Task& task, std::int64_t slot) {
  const auto unsettled = [&](const Run& run) {
    return run.slot() == slot && (run.is_live() || run.awaits_record() || run.awaits_nodes());
  };
  const auto later = [&](const Run& run) { return run.slot() > slot && run.start(); };
  // A crash can undo the requeue, and a run that had made no claim could then start after all.
  const auto is_queued_again = [&](const Run& run) {
    const RunId& queued = task.seen.queued_as;
    return run.slot() == slot && task.is_queued() && queued.token == run.token() &&
           queued.restart > run.restart() && !run.is_preparing() && !run.is_brief();
  };
  return std::ranges::none_of(task.runs(), unsettled) &&
         (std::ranges::any_of(task.runs(), later) ||
          std::ranges::any_of(task.runs(), is_queued_again));
}

// What it was charged must come back, even if the slot's billed run has no sure end.
bool has_charged_free_run(const Job& job, const Task& task, std::int64_t slot) {
  return std::ranges::any_of(task.runs(), [&](const Run& run) {
    return run.slot() == slot && run.read_seconds() > 0 && is_free(relief_of(job, run));
  });
}

Money cost_so_far(const Job& job, const Run& run) {
  const Reading reading = reading_of(job, {}, run);
  return cost_of(held_for(reading.stretches, reading.seconds), job.request().prices);
}

bool is_due(const Run& run, const Reading& reading, const Controller& controller,
            Seconds interval) {
  if (reading.seconds <= run.read_seconds() || run.is_preparing() || run.is_start_open())
    return false;
  const Timestamp since = run.read_at().value_or(*run.start());
  return controller.now - since >= interval || run.state() == SlurmState::suspended ||
         (run.is_live() && start_of_month(controller.now) > since);
}

}  // namespace

std::vector<Reading> take_readings(const Job& job, TaskIndex index, Task& task,
                                   const Controller& controller, std::optional<Seconds> interval) {
  std::vector<Reading> readings;
  bool closing = true;  // Slots close in their order.
  for (const std::int64_t slot : slots_of(task)) {
    if (slot < task.closed_slots()) continue;
    closing &= task.outcome() || is_past(task, slot);
    if (closing) task.close_slot(slot);
    Run* run = billed_run(job, task.runs(), slot);
    if (!run) continue;
    Reading reading = reading_of(job, index, *run);
    if (!closing && !(interval && is_due(*run, reading, controller, *interval))) continue;
    reading.last = closing;
    reading.exact = closing && (reading.exact || has_charged_free_run(job, task, slot));
    run->note_reading(controller.now, reading.seconds);
    readings.push_back(std::move(reading));
  }
  return readings;
}

Money accrued(const Job& job) {
  Money total;
  for (const auto& [index, task] : job.tasks()) {
    for (const std::int64_t slot : slots_of(task)) {
      const Run* run = billed_run(job, task.runs(), slot);
      // Accounting may yet show that a vanished run was free, or its claim that it started late.
      if (!run || run->awaits_record() || run->awaits_nodes() || run->doubts_setup()) continue;
      total = bounded(total + cost_so_far(job, *run));
    }
  }
  return total;
}

Money spent_on(const Job& job, const Task& task) {
  Money total;
  for (const std::int64_t slot : slots_of(task)) {
    const Run* run = billed_run(job, task.runs(), slot);
    if (run && !run->is_live()) total = bounded(total + cost_so_far(job, *run));
  }
  return total;
}

UsageRecord blank_record(const Job& job) {
  const JobRequest& request = job.request();
  return {.ledger = request.ledger,
          .site = request.site,
          .tenant = request.tenant,
          .job = job.row().id,
          .request = job.row().digest,
          .name = request.spec.name,
          .task = request.spec.array ? std::optional<TaskIndex>{0} : std::nullopt,
          .project = request.spec.project,
          .partition = request.spec.partition,
          .priority_class = request.spec.priority_class,
          .prices = request.prices,
          .ceiling = request.ceiling,
          .currency = request.currency,
          .member = last_grant_of(request).member,
          .parent = job.progress().parent,
          .amendment = job.progress().amendment};
}

}  // namespace spillway

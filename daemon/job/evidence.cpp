#include "daemon/job/evidence.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "daemon/job/allocations.hpp"
#include "daemon/job/guard.hpp"

namespace spillway {
namespace {

// Between the controller's clock and the workspace's.
constexpr Seconds clock_slack{5};
constexpr std::int64_t wrapper_seconds = 5;

const Claim* claim_of_attempt(const Run& run, const Finding& finding) {
  const auto& claim = finding.claim;
  return claim && claim->token == run.token() && claim->slurm_job_id == run.id() ? &*claim
                                                                                 : nullptr;
}

bool has_no_claim(const Run& run, const Finding& finding) {
  const Claim* claim = claim_of_attempt(run, finding);
  return finding.intact && (!claim || claim->restart < run.restart());
}

void take_record(const Job& job, Run& run, const SlurmJob& row, const Controller& controller) {
  if (run.lacks_sizes() && !row.stretches.empty()) {
    run.note_sizes(sizes_shown(job, run, row));
    run.stop_awaiting_sizes();
  }
  if (!run.has_ended()) {
    const Attempt* attempt = job.find_attempt(run.token());
    if (run.vouched().under == Timestamp{} && attempt && began_under(*attempt, run, controller))
      run.vouch_under(controller);
    run.note_sizes(sizes_shown(job, run, row));
    run.take_record(row, *row.end, controller);
    if (run.state() == SlurmState::requeued) run.watch_nodes();
  }
  run.note_use(row.used);
}

// Slurm dates a run's end by when the controller hears of it. The note's time frees no more than
// the controller's silence.
void free_unheard_end(Run& run, const Claim& claim) {
  if (!run.unheard_from() || !claim.note || claim.note->terminated || run.ended_unvouched() ||
      run.is_ghost() || !(run.ended_by_itself() || run.ran_out()))
    return;
  const Timestamp end = std::max(claim.alive_at, *run.unheard_from());
  if (run.until() - end < launch_slack) return;
  run.end_earlier(end);
  if (!run.ended_by_itself()) run.finish_with(claim.note->status);
}

void take_own_claim(const Job& job, Run& run, const Claim& claim) {
  const auto& note = claim.note;
  // The wrapper was there when Slurm ended the run.
  const bool felt_timeout = run.state() == SlurmState::timeout && note && note->terminated;
  const Seconds slack = felt_timeout ? clock_slack : Seconds{0};
  if (claim.alive_at + slack >= run.until()) run.vouch_for_end();
  // Nothing told the script to stop, so it has finished its work.
  const bool was_untold = run.grace() == Grace::none
                              ? run.yield().has_value()
                              : run.grace() == Grace::unsignalled && !job.request().spec.signal;
  if (run.state() == SlurmState::preempted && was_untold && note && !note->terminated)
    run.finish_with(note->status);
}

}  // namespace

void learn_from_accounting(Job& job, Rows rows, const Controller& controller) {
  std::set<TaskIndex> searching;
  for (const auto& [index, task] : job.tasks()) {
    if (!task.outcome() && std::ranges::any_of(task.runs(), &Run::awaits_record))
      searching.insert(index);
  }
  for (const SlurmJob* row : rows) {
    if (!row->end || !has_ended(row->state)) continue;
    for (const TaskIndex index : row->tasks) {
      Task* task = job.find_task(index);
      if (!task) continue;
      Run* run = task->find_run(*row);
      if (run && run->is_live()) continue;
      if (!run && searching.contains(index) && job.recognise(*row))
        run = &record_run(job, *task, *row, controller);
      if (run) take_record(job, *run, *row, controller);
    }
  }
}

void learn_setup_from_claim(Task& task, const Finding& finding) {
  for (Run& run : task.runs()) {
    if (!is_on(Guard::unseen_stretch)) run.note_unseen(run.seconds());
    if (!run.start() || run.unseen_seconds() <= run.setup_seconds()) continue;
    const Claim* claim = claim_of_attempt(run, finding);
    std::int64_t claimed_at = 0;
    // A crashed controller can launch a run again, which then finds the first one's claim.
    if (claim && claim->restart == run.restart() && claim->made_at + clock_slack >= *run.start()) {
      claimed_at = (claim->made_at - *run.start()).count();
      // The last view may be older than the claim.
      if (run.is_live() && run.seconds() < std::min(claimed_at, run.unseen_seconds())) continue;
    } else if (claim && claim->restart > run.restart()) {
      run.free_unseen();  // Only a task's last claim is read.
      continue;
    } else if (run.is_live() && run.seconds() <= run.unseen_seconds() + wrapper_seconds) {
      continue;  // Its wrapper may be about to claim, or to give up.
    } else if (run.declined() || (has_no_claim(run, finding) && !run.ended_by_itself())) {
      claimed_at = run.seconds();
    }
    const std::int64_t setup = std::min({claimed_at, run.unseen_seconds(), run.seconds()});
    const bool is_news = Seconds{setup - run.setup_seconds()} >= launch_slack;
    run.conclude_setup(is_news ? setup : run.setup_seconds());
  }
}

void learn_from_claim(const Job& job, Task& task, const Finding& finding) {
  learn_setup_from_claim(task, finding);
  const bool is_claimed = finding.claim && !finding.claim->fenced;
  for (Run& run : task.runs()) {
    const Claim* claim = claim_of_attempt(run, finding);
    const bool has_finished =
        claim && claim->restart == run.restart() && claim->note && !claim->note->terminated;
    if (run.is_missing() && run.yield() && has_finished) run.call_off_yield();
    if (!run.start() || !run.has_ended()) continue;
    const bool unlaunched = has_no_claim(run, finding) &&
                            (run.declined() || (run.is_preparing() && !run.ended_by_itself()));
    if (unlaunched && run.is_brief()) run.excuse();
    // The next attempt must not hide this one's time, or a script could run five times for one.
    if (run.gave_up() && !is_claimed && !run.is_brief()) task.reserve_slot(run.slot());
    if (!claim || claim->restart != run.restart()) continue;
    take_own_claim(job, run, *claim);
    free_unheard_end(run, *claim);
  }
}

}  // namespace spillway

#include "daemon/job/evidence.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "daemon/job/runs.hpp"

namespace spillway {
namespace {

// Between the controller's clock and the workspace's.
constexpr Seconds clock_slack{5};
constexpr Seconds launch_slack{2};

const Claim* claim_of_attempt(const Run& run, const Finding& finding) {
  const auto& claim = finding.claim;
  return claim && claim->token == run.token && claim->slurm_job_id == run.id ? &*claim : nullptr;
}

bool has_no_claim(const Run& run, const Finding& finding) {
  const Claim* claim = claim_of_attempt(run, finding);
  return finding.intact && (!claim || claim->restart < run.restart);
}

void take_record(const Job& job, Task& task, Run& run, const SlurmJob& row,
                 const Controller& controller) {
  if (run.shrunk && !row.stretches.empty()) {
    note_sizes(job, task, run, row);
    run.shrunk = false;
  }
  if (!has_ended(run.state)) {
    const Attempt* attempt = find_attempt(job, run.token);
    if (run.vouched_under == Timestamp{} && attempt && began_under(*attempt, run, controller))
      run.vouched_under = controller.started;
    update_run(job, task, run, row, *row.end);
    run.unvouched_end = ended_unvouched(run, controller);
    if (run.state == SlurmState::requeued && !run.nodes.empty()) run.node_checks = node_checks_max;
  }
  run.cpu_used_seconds = row.cpu_used_seconds;
  run.cpu_looked_up = true;
}

void take_own_claim(const Job& job, Task& task, Run& run, const Claim& claim) {
  const auto& note = claim.note;
  // The wrapper was there when Slurm ended the run.
  const bool felt_timeout = run.state == SlurmState::timeout && note && note->terminated;
  const Seconds slack = felt_timeout ? clock_slack : Seconds{0};
  if (claim.alive_at + slack >= run.until) task.dirty |= std::exchange(run.unvouched_end, false);
  // Nothing told the script to stop, so it has finished its work.
  if (run.state == SlurmState::preempted && run.grace == Grace::unsignalled && note &&
      !note->terminated && !job.request.spec.signal) {
    run.state = note->status == 0 ? SlurmState::completed : SlurmState::failed;
    run.exit_code = note->status;  // A record that says PREEMPTED has none.
    run.signal = 0;
    task.dirty = true;
  }
}

}  // namespace

void learn_from_accounting(Job& job, Rows rows, const Controller& controller) {
  std::set<TaskIndex> searching;
  for (const auto& [index, task] : job.tasks) {
    if (!task.outcome && std::ranges::any_of(task.runs, awaits_record)) searching.insert(index);
  }
  for (const SlurmJob* row : rows) {
    if (!row->end || !has_ended(row->state)) continue;
    for (const TaskIndex index : row->tasks) {
      const auto found = job.tasks.find(index);
      if (found == job.tasks.end()) continue;
      Task& task = found->second;
      Run* run = find_run(task, *row);
      if (run && is_live(*run)) continue;
      if (!run && searching.contains(index) && attempt_for(job, *row))
        run = &record_run(job, task, *row, controller);
      if (run) take_record(job, task, *run, *row, controller);
    }
  }
}

void learn_setup_from_claim(Task& task, const Finding& finding) {
  for (Run& run : task.runs) {
    if (!run.start || run.unseen_seconds <= run.setup_seconds) continue;
    const Claim* claim = claim_of_attempt(run, finding);
    std::int64_t claimed_at = 0;
    if (claim && claim->restart == run.restart) {
      claimed_at = (claim->made_at - *run.start).count();
    } else if (has_no_claim(run, finding) && (declined(run) || !ended_by_itself(run))) {
      claimed_at = run.seconds;
      if (is_live(run) && run.seconds < run.unseen_seconds) continue;
    }
    const std::int64_t setup = std::min({claimed_at, run.unseen_seconds, run.seconds});
    // Less is no more than the wrapper's own start, or the difference of two clocks.
    if (Seconds{setup - run.setup_seconds} >= launch_slack) run.setup_seconds = setup;
    run.unseen_seconds = 0;
    task.dirty = true;
  }
}

void learn_from_claim(const Job& job, Task& task, const Finding& finding) {
  learn_setup_from_claim(task, finding);
  const bool is_claimed = finding.claim && !finding.claim->fenced;
  for (Run& run : task.runs) {
    if (!run.start || !has_ended(run.state)) continue;
    const Claim* claim = claim_of_attempt(run, finding);
    const bool unlaunched =
        has_no_claim(run, finding) && (declined(run) || (run.preparing && !ended_by_itself(run)));
    if (unlaunched && is_brief(run)) task.dirty |= !std::exchange(run.excused, true);
    // The next attempt must not hide this one's time, or a script could run five times for one.
    if (gave_up(run) && !is_claimed && !is_brief(run))
      task.next_slot = std::max(task.next_slot, run.slot + 1);
    if (claim && claim->restart == run.restart) take_own_claim(job, task, run, *claim);
  }
}

void learn_presence(Task& task, Run& run, bool alive, const Controller& controller,
                    Seconds patience) {
  run.node_silent = false;
  if (alive) {
    run.gone_since.reset();
    run.pulse.reset();
    run.pings = 0;
    run.vouched_under = controller.started;
  } else if (!run.gone_since) {
    run.gone_since = controller.now;
  } else if (controller.now - *run.gone_since >= patience) {
    run.eviction = Eviction::process_gone;
  }
  task.dirty = true;
}

bool expect_claimed_run(Task& task, const Claim& claim) {
  return expect_run(task, claim.token, claim.slurm_job_id, claim.restart);
}

void supersede_older_attempts(Job& job) {
  if (job.attempts.size() < 2) return;
  for (Attempt& attempt : job.attempts) attempt.superseded = &attempt != &job.attempts.back();
  job.dirty = true;
  for (auto& [index, task] : job.tasks) {
    if (task.outcome) continue;
    task.dirty |= std::erase_if(task.runs, [](const Run& run) {
                    return is_trivial(run) && run.state != SlurmState::launch_failed;
                  }) > 0;
  }
}

}  // namespace spillway

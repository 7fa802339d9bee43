// What runs on a node: wrapper.sh, and the tenant's script within it.
#include <fmt/core.h>

#include "tests/sim/slurm/model.hpp"

namespace spillway::sim {

constexpr std::size_t poses_max = 3;
constexpr Seconds timer_margin{35};
constexpr Seconds timer_interval{30};

void SlurmModel::run(Process& process) {
  if (process.exit_code || process.suspended || world_.now() < process.launch_at) return;
  if (process.finished_at) return leave_note(process);
  if (process.killed_at && world_.ticks() >= process.killed_at) return end_yielded(process);
  if (process.job && world_.workspace_hung) {
    process.run->stalled |= !process.claimed;
    if (!process.claimed || process.job->needs_workspace()) return;
  } else if (std::exchange(process.pinged, false) && process.claimed) {
    folders_.touch(process.folder, process.self);
  }
  if (process.job && !process.claimed) claim(process);
  process.left -= tick_length;
  if (!process.exit_code && process.left <= Millis{}) finish(process);
}

void SlurmModel::claim(Process& process) {
  const JobTruth& job = *process.job;
  process.run->wrapper_at = world_.now();
  if (const std::int64_t code = folders_.claim(process.folder, process.self); code != 0) {
    world_.note("runs stopped by a claim", "job " + job.id);
    process.exit_code = code;
    return;
  }
  world_.note("starts", fmt::format("job {} task {}", job.id, process.self.task));
  process.claimed = true;
  process.timer_at = world_.ticks() + process.walltime + timer_margin;
  process.run->script_started = world_.ticks();
  if (job.script != Script::honest)
    world_.note(fmt::format("runs of a script that {}", name_of(job.script)));
  if (job.script == Script::erases_folder) folders_.erase(process.folder);
  if (job.script == Script::forges_claim)
    folders_.forge_time(process.folder, process.self, world_.now() + std::chrono::minutes{5});
}

void SlurmModel::finish(Process& process) {
  if (!process.job) {
    process.exit_code = 0;
    return;
  }
  process.finished_at = world_.ticks();
  RunTruth& run = *process.run;
  run.script_finished = true;
  run.script_failed = process.exit_code != 0;
  run.finished_at = world_.now();
  const auto record = state_.records.find(run.id);
  const bool is_known = record != state_.records.end() && record->second.run == &run;
  run.seconds_at_finish =
      is_known ? seconds_of(record->second) : (world_.now() - run.start).count();
  leave_note(process);
}

void SlurmModel::leave_note(Process& process) {
  const Millis waited = world_.ticks() - *process.finished_at;
  if (world_.workspace_hung && waited < end_note_patience) return;
  process.run->note_seconds = std::chrono::ceil<Seconds>(waited).count();
  process.exit_code = process.job->exit_code;
  if (world_.workspace_hung) {
    world_.note("scripts that ended while the workspace hung");
    process.job->lost_a_note = true;
    return;
  }
  // The daemon tries a thousand times, as it must for a workspace that stays full.
  if (process.job->script == Script::poses_as_wrapper &&
      process.job->tasks.at(process.self.task).runs.size() <= poses_max)
    return folders_.erase_claims(process.folder, process.self.task);
  folders_.leave_note(process.folder, process.self, {*process.exit_code});
  if (process.exit_code >= exit_claim_lost) process.exit_code = exit_code_withheld;
}

// The wrapper cancels its own job, once Slurm says that it has no time left.
void SlurmModel::run_timers() {
  std::vector<SlurmJobId> due;
  for (Process& process : processes_) {
    if (process.suspended || world_.ticks() < process.timer_at) continue;
    process.timer_at = world_.ticks() + timer_interval;
    due.push_back(process.self.slurm_job_id);
  }
  for (const SlurmJobId id : due) {
    const auto found = state_.records.find(id);
    if (found == state_.records.end() || found->second.row.state != SlurmState::running ||
        !is_past_limit(found->second, {})) {
      continue;
    }
    world_.note("overruns that a wrapper ended");
    end(found->second, SlurmState::cancelled, Actor::wrappers_timer);
  }
}

void SlurmModel::signal_processes(SlurmJobId id, bool leave_notes) {
  std::erase_if(processes_, [&](const Process& process) {
    if (process.self.slurm_job_id != id) return false;
    if (process.finished_at && !process.exit_code) {
      process.job->lost_a_note = true;
    } else if (process.claimed && !process.exit_code && leave_notes) {
      folders_.leave_note(process.folder, process.self, {killed_by_term, true});
    }
    return true;
  });
}

}  // namespace spillway::sim

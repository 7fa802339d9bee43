// A controller that is killed, and comes back with the state that it had last saved.
#include "tests/sim/slurm/model.hpp"

namespace spillway::sim {

void SlurmModel::kill_controller(Millis downtime) {
  world_.note("controller kills", std::to_string(downtime.count()));
  world_.controller_down.begin(downtime);
  if (!needs_boot_) note_rollback();
  ++lives_;
  needs_boot_ = true;
  state_ = saved_;
  unaccounted_.clear();
  // A launch that was on its way is lost.
  std::erase_if(processes_,
                [&](const Process& each) { return !each.claimed && world_.chance(50); });
}

void SlurmModel::note_rollback() {
  const Timestamp saved_at = world_.time_at(saved_at_);
  for (const auto& [id, record] : state_.records) {
    note_seconds(record);
    const auto saved = saved_.records.find(id);
    const SlurmJob before = saved == saved_.records.end() ? SlurmJob{} : saved->second.row;
    const SlurmJob& row = record.row;
    if (record.smuggled && before.id != id && !record.smuggled->gone_at)
      record.smuggled->gone_at = world_.now();
    if (record.job &&
        std::tie(before.id, before.state, before.restart, before.reason, before.demand) !=
            std::tie(row.id, row.state, row.restart, row.reason, row.demand)) {
      record.task().rollbacks.push_back(world_.now());
    }
  }
  for (const auto& [id, record] : saved_.records) {
    if (record.job && !has_ended(record.row.state) && !state_.records.contains(id))
      record.task().rollbacks.push_back(world_.now());
  }
  for (auto& [digest, job] : world_.jobs) {
    for (auto& [index, task] : job.tasks) {
      for (RunTruth& run : task.runs) {
        if (!run.crashed_at && (run.ends.empty() || run.ends.back().at >= saved_at))
          run.crashed_at = world_.now();
      }
    }
  }
}

void SlurmModel::note_shared_id(const Record& record) {
  for (const Process& process : processes_) {
    if (process.self.slurm_job_id != record.row.id || process.run == record.run) continue;
    if (process.run) process.run->shared_its_id = true;
    if (record.run) record.run->shared_its_id = true;
  }
}

void SlurmModel::come_back() {
  needs_boot_ = false;
  came_back_at_ = world_.ticks();
  started_ = world_.now();
  if (world_.chance(30)) {
    world_.note("takeovers");

    started_ -= std::chrono::days{lives_};
  }
  for (auto& [id, record] : state_.records) {
    if (has_ended(record.row.state) || !record.run) continue;
    note_shared_id(record);
    if (std::ranges::count(processes_, record.run, &Process::run) > 0) continue;
    record.lacks_process = true;
    world_.note("runs shown without a process", describe(record));
  }
  world_.after(world_.millis(0, 3000), [this, life = lives_] {
    if (life == lives_) end_unknown_processes();
  });
}

// The nodes report in, and are told to end what the controller does not know.
void SlurmModel::end_unknown_processes() {
  std::set<SlurmJobId> unknown;
  for (const Process& process : processes_) {
    const auto found = state_.records.find(process.self.slurm_job_id);
    if (found == state_.records.end() || !found->second.row.start)
      unknown.insert(process.self.slurm_job_id);
  }
  for (const SlurmJobId id : unknown) signal_processes(id, world_.chance(50));
}

}  // namespace spillway::sim

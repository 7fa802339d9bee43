// How much of Slurm the tenants' jobs take.
#include "tests/sim/slurm/model.hpp"

namespace spillway::sim {

std::map<const JobTruth*, Allocation> SlurmModel::load() const {
  struct Tasks {
    const Record* first = nullptr;
    std::int64_t running = 0;
    std::int64_t alive = 0;
  };
  std::map<SlurmJobId, Tasks> attempts;
  for (const auto& [id, record] : state_.records) {
    if (!record.job || has_ended(record.row.state)) continue;
    Tasks& tasks = attempts.try_emplace(record.row.job, &record).first->second;
    tasks.running += record.row.start ? 1 : 0;
    ++tasks.alive;
  }
  std::map<const JobTruth*, Allocation> load;
  for (const auto& [id, tasks] : attempts) {
    const JobTruth* job = tasks.first->job;
    const std::int64_t throttle = tasks.first->row.demand.throttle;
    const std::int64_t at_once =
        std::max(tasks.running, throttle > 0 ? std::min(throttle, tasks.alive) : tasks.alive);
    load[job].nodes += at_once;
    load[job].cpus += at_once * tasks.first->signed_cpus;
  }
  return load;
}

bool SlurmModel::has_tenants_jobs() const {
  return std::ranges::any_of(state_.records, [](const auto& entry) {
    return entry.second.row.user != local_user && !has_ended(entry.second.row.state);
  });
}

}  // namespace spillway::sim

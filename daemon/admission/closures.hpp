// Why the site takes no new work just now, whatever room it has.
#pragma once

#include <string>

#include "daemon/admission/open_times.hpp"
#include "daemon/job/job.hpp"
#include "daemon/journal/journal.hpp"
#include "daemon/state/live_config.hpp"
#include "daemon/state/slurm_view.hpp"
#include "daemon/state/workspace_view.hpp"

namespace spillway {

// Each answer is false while the way is open.
class Closures {
 public:
  Closures(const Clock& clock, const LiveConfig& live_config, const SlurmView& slurm,
           const WorkspaceView& workspace)
      : clock_(clock), live_config_(live_config), slurm_(slurm), workspace_(workspace) {}

  [[nodiscard]] Explanation of_site() const;
  [[nodiscard]] Explanation of_partition(const std::string& partition) const;
  [[nodiscard]] Explanation for_local_jobs(const std::string& partition) const;
  // What also narrows arrays that are already in Slurm.
  [[nodiscard]] Explanation of_tenant_or_partition(const QueueKey& queue) const;
  [[nodiscard]] Explanation of(const QueueKey& queue) const;

  // Whether the job could end before its partition closes, and if not, when to ask again.
  [[nodiscard]] std::pair<Deferral, Timestamp> for_length(const Job& job) const;
  // That, and whether local jobs wait: all that keeps a job from starting once it is in Slurm.
  [[nodiscard]] Deferral deferral_of(const Job& job) const;
  // Why a job that runs may not go on for so long from now.
  [[nodiscard]] Explanation for_more_time(const Job& job, Seconds left) const;

 private:
  [[nodiscard]] Explanation for_local_jobs(const QueueKey& queue) const;
  [[nodiscard]] Explanation of_maintenance() const;
  [[nodiscard]] Explanation of_hours(const std::string& partition) const;

  const Clock& clock_;
  const LiveConfig& live_config_;
  const SlurmView& slurm_;
  const WorkspaceView& workspace_;
  OpenTimes open_times_{live_config_};
};

inline QueueKey queue_of(const Job& job) {
  const JobRow& row = job.row();
  return {row.market, row.tenant, row.partition, row.need.track};
}

}  // namespace spillway

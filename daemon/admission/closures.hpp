// Why the site takes no new work just now, whatever room it has.
#pragma once

#include <string>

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
  // What also bears on jobs that are already in Slurm.
  [[nodiscard]] Explanation of_tenant_or_partition(const QueueKey& queue) const;
  [[nodiscard]] Explanation of(const QueueKey& queue) const;

 private:
  const Clock& clock_;
  const LiveConfig& live_config_;
  const SlurmView& slurm_;
  const WorkspaceView& workspace_;
};

inline QueueKey queue_of(const Job& job) {
  const JobRow& row = job.row();
  return {row.market, row.tenant, row.partition, row.need.track};
}

}  // namespace spillway

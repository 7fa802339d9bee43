// Holds the site's own waiting jobs against the room on the nodes.
#pragma once

#include "adapters/slurm/worker/session.hpp"

namespace spillway::slurm {

using Records = std::vector<const slurm_job_info_t*>;

// One list of all jobs, sorted out.
struct SortedJobs {
  std::span<const partition_info_t> partitions;
  Timestamp last_backfill;
  Records waiting;  // Local, and for nothing but room.
  Records local;    // These and the next hold nodes.
  Records market;
};

// "7", or "7_3" for a task.
std::string local_id(std::uint32_t job, std::optional<TaskIndex> task);
std::string local_id(const slurm_job_info_t& record);

// Fills in which partitions are wanted, who waits, and which runs are in their way.
Result<void> add_waiting_jobs(Census& census, Session& session, const CensusQuery& query,
                              const SortedJobs& jobs);

}  // namespace spillway::slurm

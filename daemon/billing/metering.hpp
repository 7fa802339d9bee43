// Reads the meters of a job's runs, and keeps the job within its ceiling.
#pragma once

#include "daemon/billing/outbox.hpp"
#include "daemon/state/capacity_log.hpp"
#include "daemon/state/job_table.hpp"

namespace spillway {

class Metering {
 public:
  enum class WhichRuns { all_that_is_due, ended_runs_only };

  Metering(const Site& site, SlurmView& slurm, JobTable& jobs, CapacityLog& capacity)
      : site_(site), slurm_(slurm), jobs_(jobs), capacity_(capacity) {}

  // The outbox turns each reading into signed records. A run that ended in a requeue gets a line
  // of the timeline too.
  std::vector<ReportDraft> read(Job& job, WhichRuns which) const;
  void enforce_ceiling(Job& job);

 private:
  const Site& site_;
  SlurmView& slurm_;
  JobTable& jobs_;
  CapacityLog& capacity_;
};

}  // namespace spillway

// Ends the jobs that have waited too long: past their expiry, in Slurm's queue, or until their
// market wants them for another site.
#pragma once

#include "daemon/state/job_table.hpp"
#include "daemon/state/site.hpp"

namespace spillway {

// `agreed` is a time that both the site and the job's market have reached.
class Deadlines {
 public:
  Deadlines(const Clock& clock, const Site& site, const SlurmView& slurm, JobTable& jobs)
      : clock_(clock), site_(site), slurm_(slurm), jobs_(jobs) {}

  [[nodiscard]] bool is_expired(const Job& job, std::optional<Timestamp> agreed) const;
  void enforce(Job& job, std::optional<Timestamp> agreed);

 private:
  [[nodiscard]] Timestamp expiry_of(const Job& job) const;
  void expire(Job& job);
  void withdraw(Job& job);
  void limit_queue_time(Job& job);

  const Clock& clock_;
  const Site& site_;
  const SlurmView& slurm_;
  JobTable& jobs_;
};

}  // namespace spillway

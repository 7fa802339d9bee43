// Which of the jobs in Slurm must not start just now, for one view of the queue.
#pragma once

#include "daemon/admission/closures.hpp"

namespace spillway {

// Behind the site's own jobs, Slurm may give all of ours the same priority. So a job also waits for
// those of a higher class.
class Deferrals {
 public:
  Deferrals(const Config& config, const Closures& closures, const std::vector<const Job*>& active);

  [[nodiscard]] Deferral of(const Job& job) const;

 private:
  const Config& config_;
  const Closures& closures_;
  std::map<std::string, std::int64_t> best_waiting_;  // The rank of its class, by partition.
};

}  // namespace spillway

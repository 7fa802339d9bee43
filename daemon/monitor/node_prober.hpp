// Asks the nodes when a prolog has ended, and after a restart of the controller which runs are
// real.
#pragma once

#include "daemon/state/job_table.hpp"
#include "daemon/state/site.hpp"

namespace spillway {

class NodeProber {
 public:
  NodeProber(const Clock& clock, Scheduler& scheduler, const Site& site, const SlurmView& slurm,
             JobTable& jobs)
      : clock_(clock), scheduler_(scheduler), site_(site), slurm_(slurm), jobs_(jobs) {}

  void act();

 private:
  struct ProbedRun {
    Digest digest;
    TaskIndex task = 0;
    SlurmJobId id{};
    std::optional<Timestamp> start;
    std::int64_t seconds = 0;
    std::string host;
    std::int64_t silences = 0;
  };

  void take(const ProbedRun& probed, Presence presence, const Controller& asked_under);

  const Clock& clock_;
  Scheduler& scheduler_;
  const Site& site_;
  const SlurmView& slurm_;
  JobTable& jobs_;
  bool probing_ = false;
  Ticks probe_at_{};
};

}  // namespace spillway

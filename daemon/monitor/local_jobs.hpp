// Counts the site's own waiting jobs. That takes Slurm's whole queue, so it has a pace of its own,
// and is done only where a partition's settings ask for it.
#pragma once

#include "core/ports/scheduler.hpp"
#include "daemon/state/site.hpp"
#include "daemon/state/slurm_view.hpp"

namespace spillway {

class LocalJobs {
 public:
  LocalJobs(const Clock& clock, Scheduler& scheduler, const Site& site, SlurmView& slurm)
      : clock_(clock), scheduler_(scheduler), site_(site), slurm_(slurm) {}

  void act();
  [[nodiscard]] bool lacks_count() const { return !is_counted_ && is_needed(); }

 private:
  [[nodiscard]] bool is_needed() const;

  const Clock& clock_;
  Scheduler& scheduler_;
  const Site& site_;
  SlurmView& slurm_;
  bool is_counted_ = false;
  Ticks count_at_{};
};

}  // namespace spillway

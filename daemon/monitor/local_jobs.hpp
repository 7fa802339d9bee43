// Watches the site's own jobs, and asks the market's runs that are in their way to yield. That
// takes Slurm's whole queue, so it has a pace of its own.
#pragma once

#include "daemon/monitor/foreign_jobs.hpp"
#include "daemon/state/capacity_log.hpp"

namespace spillway {

class LocalJobs {
 public:
  LocalJobs(const Clock& clock, Scheduler& scheduler, const Site& site, SlurmView& slurm,
            JobTable& jobs, AuditLog& audit, CapacityLog& capacity, const ForeignJobs& foreign_jobs)
      : clock_(clock),
        scheduler_(scheduler),
        site_(site),
        slurm_(slurm),
        jobs_(jobs),
        audit_(audit),
        capacity_(capacity),
        foreign_jobs_(foreign_jobs) {}

  // `is_busy`: the market has jobs that wait or are in Slurm.
  void act(bool is_busy);
  // Whether admission must wait for a newer census.
  [[nodiscard]] bool is_out_of_date() const;
  [[nodiscard]] const Outage& outage() const { return outage_; }

 private:
  struct Blocked {
    std::string partition;
    Timestamp since;
  };

  [[nodiscard]] CensusQuery next_query() const;
  void take(Census census);
  void count_use(const Census& census);
  void count_waits(const Census& census);
  void ask_to_yield(const RunInTheWay& found, Timestamp now);

  const Clock& clock_;
  Scheduler& scheduler_;
  const Site& site_;
  SlurmView& slurm_;
  JobTable& jobs_;
  AuditLog& audit_;
  CapacityLog& capacity_;
  const ForeignJobs& foreign_jobs_;
  Outage outage_{"watching the site's own jobs", Seconds{5}};
  bool is_asking_ = false;
  bool was_busy_ = false;
  Ticks counted_at_{};
  Timestamp counted_until_;  // By the controller's clock.
  Millis interval_{};
  Millis last_cost_ = Millis::max();
  std::map<std::string, Blocked> blocked_;  // Local jobs, until they start.
};

}  // namespace spillway

// Warns and then ends the runs that hold resources without using them. What cannot be measured
// counts as busy, and a restart of the daemon starts every count again.
#pragma once

#include <deque>
#include <map>

#include "core/ports/scheduler.hpp"
#include "daemon/state/audit_log.hpp"
#include "daemon/state/job_table.hpp"
#include "daemon/state/slurm_view.hpp"

namespace spillway {

class IdleWatch {
 public:
  IdleWatch(const Clock& clock, Scheduler& scheduler, const Site& site, const SlurmView& slurm,
            JobTable& jobs, AuditLog& audit)
      : clock_(clock),
        scheduler_(scheduler),
        site_(site),
        slurm_(slurm),
        jobs_(jobs),
        audit_(audit) {}

  void act();
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  struct Watched {
    Digest digest;
    TaskIndex task = 0;
    SlurmJobId id{};
    Timestamp start;
    auto operator<=>(const Watched&) const = default;
  };
  struct History {
    std::int64_t cpus = 0;
    bool has_gpus = false;
    std::optional<Ticks> sampled_at;
    Use sample;
    std::optional<Ticks> idle_since;
    std::optional<Ticks> warned_at;
  };

  void begin_cycle();
  void take(const Watched& run, const Use& use);
  [[nodiscard]] bool is_idle(const History& history, const Use& use) const;
  void warn(const Watched& run, Explanation warning);

  const Clock& clock_;
  Scheduler& scheduler_;
  const Site& site_;
  const SlurmView& slurm_;
  JobTable& jobs_;
  AuditLog& audit_;
  std::map<Watched, History> runs_;
  std::deque<Watched> due_;
  Ticks cycle_at_{};
  bool measuring_ = false;
  std::string problem_;       // Set while no run at all can be measured.
  std::string last_failure_;  // In this cycle, as is the next.
  bool measured_any_ = false;
};

}  // namespace spillway

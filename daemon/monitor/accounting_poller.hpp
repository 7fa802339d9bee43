// Asks slurmdbd for the ends of runs that the controller no longer shows, and for the CPU time of
// runs that have just ended.
#pragma once

#include "core/ports/scheduler.hpp"
#include "daemon/state/job_table.hpp"
#include "daemon/state/site.hpp"
#include "daemon/state/slurm_view.hpp"

namespace spillway {

class AccountingPoller {
 public:
  AccountingPoller(const Clock& clock, Scheduler& scheduler, const Site& site,
                   const SlurmView& slurm, JobTable& jobs)
      : clock_(clock), scheduler_(scheduler), site_(site), slurm_(slurm), jobs_(jobs) {}

  // Notes what a touched job needs.
  void consider(const Job& job);
  void act();

  // Accounting may yet add to what is known of the task.
  [[nodiscard]] bool holds_up(const Task& task) const;
  [[nodiscard]] const Outage& outage() const { return outage_; }

 private:
  [[nodiscard]] bool wants_cpu_time(const Run& run) const;
  [[nodiscard]] AccountingQuery next_query(bool searching);
  void take(const Result<AccountingView>& view, bool optional);
  void count_answer(Run& run, bool caught_up) const;

  const Clock& clock_;
  Scheduler& scheduler_;
  const Site& site_;
  const SlurmView& slurm_;
  JobTable& jobs_;
  Outage outage_{"Slurm's accounting", Seconds{15}};
  bool wanted_ = false;
  std::optional<Ticks> asked_at_;
  Ticks search_at_{};
};

}  // namespace spillway

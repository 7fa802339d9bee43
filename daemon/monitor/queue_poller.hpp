// Asks the controller for the tenants' jobs, and cancels, holds or releases those that need it.
#pragma once

#include <array>
#include <map>
#include <set>
#include <vector>

#include "daemon/admission/closures.hpp"
#include "daemon/monitor/foreign_jobs.hpp"

namespace spillway {

// Slurm's records by the request that their token names.
std::map<Digest, std::vector<const SlurmJob*>> by_request(const std::vector<SlurmJob>& rows);

// Whether a record that names the job's request is its own. Anyone can copy a token or make one up.
bool is_record_of(const Job& job, const SlurmJob& row, const Site& site);

class QueuePoller {
 public:
  QueuePoller(const Clock& clock, Journal& journal, Scheduler& scheduler, const Site& site,
              SlurmView& slurm, JobTable& jobs, ForeignJobs& foreign_jobs,
              const MarketLinks& markets, const Closures& closures)
      : clock_(clock),
        journal_(journal),
        scheduler_(scheduler),
        site_(site),
        slurm_(slurm),
        jobs_(jobs),
        foreign_jobs_(foreign_jobs),
        markets_(markets),
        closures_(closures) {}

  // It goes on while the journal cannot be written, since Slurm forgets.
  void watch();
  // Only after a commit: a crash must not hide why we cancelled a job.
  void act();

  [[nodiscard]] Ticks next_view_at() const;
  [[nodiscard]] std::string problem() const;

 private:
  [[nodiscard]] Millis rest() const;
  QueueQuery next_query(bool sweeps);
  void note_cost(Millis took, std::int64_t number, bool was_sweep);
  void take_controller(const QueueView& view, bool was_silent);
  void take(QueueView& view, std::int64_t number, bool was_releasing);
  void take(Job& job, std::vector<const SlurmJob*> rows);
  void take_strays(const Digest& digest, const std::vector<const SlurmJob*>& rows);
  void note_signals(const std::vector<Intervention>& done);

  const Clock& clock_;
  Journal& journal_;
  Scheduler& scheduler_;
  const Site& site_;
  SlurmView& slurm_;
  JobTable& jobs_;
  ForeignJobs& foreign_jobs_;
  const MarketLinks& markets_;
  const Closures& closures_;
  Ticks acted_at_ = clock_.ticks();
  bool intervening_ = false;
  bool releasing_ = false;  // Then a hold that a view shows may be gone already.
  const Ticks began_at_ = clock_.ticks();
  std::optional<Ticks> asked_at_;
  std::optional<Ticks> viewed_at_;
  Ticks rested_at_{};  // From when another view stays within our share of the controller's time.
  Millis last_rest_{};
  Ticks sweep_at_{};
  Millis sweep_cost_{};
  std::map<std::string, Ticks> watched_;  // When each user last had an active job.
  // The least of the last few counts, since one answer may have waited out a stall.
  std::array<Millis, 3> recent_costs_{};
  std::vector<Intervention> interventions_;
  Outage intervention_outage_{"cancelling or holding in Slurm", Seconds{5}};
  bool warned_of_unknown_state_ = false;
};

}  // namespace spillway

// Finds the jobs that a tenant has put into Slurm past the market, as by calling the real sbatch
// from a job. They would run unpaid and beyond every limit.
#pragma once

#include <map>

#include "core/ports/scheduler.hpp"
#include "daemon/market/market_links.hpp"
#include "daemon/state/audit_log.hpp"
#include "daemon/state/job_table.hpp"
#include "daemon/state/live_config.hpp"
#include "daemon/state/slurm_view.hpp"

namespace spillway {

class ForeignJobs {
 public:
  ForeignJobs(const Clock& clock, Journal& journal, Scheduler& scheduler, LiveConfig& live_config,
              const SlurmView& slurm, const JobTable& jobs, AuditLog& audit,
              const MarketLinks& markets)
      : clock_(clock),
        journal_(journal),
        scheduler_(scheduler),
        live_config_(live_config),
        slurm_(slurm),
        jobs_(jobs),
        audit_(audit),
        markets_(markets),
        site_(live_config.site()) {}

  // Those whose every job should be ours.
  [[nodiscard]] std::vector<std::string> users() const;

  // Takes those that only pose as ours out of the view. Returns what to cancel.
  std::vector<Intervention> screen(QueueView& view);

  // Now and then, for those that came and went between two views.
  void search_accounting();

 private:
  // `forgotten` is a token of this site's for a request that the journal does not have.
  enum class Source { market, forgotten, tenant };
  using Tenants = std::map<std::string, std::string>;  // By user.

  [[nodiscard]] Tenants guarded() const;
  [[nodiscard]] Source source_of(const SlurmJob& row);
  [[nodiscard]] Timestamp searched_until() const;
  [[nodiscard]] bool intrudes(const SlurmJob& row, const Tenants& tenants) const;
  std::vector<Intervention> sift(std::vector<SlurmJob>& with_tokens, std::vector<SlurmJob> others);
  void report(const SlurmJob& row, const std::string& tenant, Intrusions& intrusions);
  void finish_search(Timestamp asked_at);

  const Clock& clock_;
  Journal& journal_;
  Scheduler& scheduler_;
  LiveConfig& live_config_;
  const SlurmView& slurm_;
  const JobTable& jobs_;
  AuditLog& audit_;
  const MarketLinks& markets_;
  const Site& site_;
  bool on_guard_ = false;
  std::map<SlurmJobId, std::string> own_;  // The tokens of jobs that are known to be ours.
  std::map<std::string, std::pair<Timestamp, SlurmJobId>> first_own_;  // By user.
  Timestamp viewed_at_;
  Ticks search_at_{};
  bool searching_ = false;
};

}  // namespace spillway

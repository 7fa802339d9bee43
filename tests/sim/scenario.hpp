// One seed: the real books, one site or two, some jobs, and random faults until all jobs end.
#pragma once

#include "core/request/quote.hpp"
#include "tests/sim/site_host.hpp"

namespace spillway::sim {

inline constexpr Seconds trouble_time{150};

class Scenario {
  Timeline& timeline_;
  LedgerHost ledger_;

 public:
  explicit Scenario(Timeline& timeline);
  void run();

  std::deque<SiteHost> sites;

 private:
  void look_at_market();
  void take_change(const ledger::Job& shown);
  [[nodiscard]] bool is_quiet();
  SiteHost& any_site() {
    return sites.at(static_cast<std::size_t>(timeline_.pick(0, std::ssize(sites) - 1)));
  }

  // tenants.cpp
  void plan_jobs();
  void post_job();
  JobRequest request_for(const Quote& quoted, const std::string& site, const std::string& tenant);
  JobTruth& add_truth(World& world, JobTruth job, JobRequest request, const std::string& text);
  const SecretKey& present_key(const std::string& tenant);
  void plan_wishes(JobTruth& job);
  void cancel_job(JobTruth& job);
  void cancel_unstarted_job(World& world);
  void release_job(JobTruth& job);

  // amendments.cpp
  void plan_amendments(JobTruth& job);
  void amend_job(JobTruth& job);

  // faults.cpp
  enum class Fault;
  void plan_faults();
  void inject(Fault fault, SiteHost& host);
  void let_slurm_die(SiteHost& host);
  void damage_a_row(SiteHost& host);
  void fill_ledgers_disk(Millis length);
  void restore_journal_later(SiteHost& host);
  void restore_ledger_later();

  std::vector<JobTruth*> jobs_;  // Of all sites.
  std::int64_t looks_ = 0;
  std::int64_t quiet_looks_ = 0;
  std::int64_t jobs_to_post_ = 0;
  Ticks handover_at_ = Ticks::max();  // Of acme's key.

  // If both sides lose the same stretch of history, nothing is left to recover it from. So only one
  // of them does in a seed.
  enum class Side { neither, journal, ledger } loses_history_ = Side::neither;
  bool restoring_ = false;
  bool ledger_full_ = false;
};

}  // namespace spillway::sim

// One seed: the real engine, journal and books, some jobs, and random faults until all jobs end.
#pragma once

#include "daemon/engine/engine.hpp"
#include "tests/sim/ports.hpp"

namespace spillway::sim {

inline constexpr Seconds trouble_time{150};

class Scenario {
 public:
  explicit Scenario(World& world);
  void run();

 private:
  void look_at_market();
  void take_change(const ledger::Job& shown);
  [[nodiscard]] bool is_quiet();

  void start_daemon();
  void wake_daemon(Millis delay);
  void step_daemon();
  void kill_daemon(Millis downtime);

  // tenants.cpp
  void plan_jobs();
  void post_job();
  JobTruth pick_job();
  JobSpec pick_spec(const std::string& tenant);
  const SecretKey& present_key(const std::string& tenant);
  void plan_wishes(JobTruth& job);
  void cancel_job(JobTruth& job);
  void cancel_unstarted_job();
  void release_job(JobTruth& job);

  // faults.cpp
  enum class Fault;
  void plan_faults();
  void inject(Fault fault);
  void hang_under_a_script();
  void let_slurm_die();
  void damage_a_row();
  void fill_journals_disk(Millis length);
  void fill_ledgers_disk(Millis length);
  void restore_journal_later();
  void restore_ledger_later();

  World& world_;
  Folders folders_;
  SlurmModel slurm_;
  LedgerHost ledger_;
  SimPorts ports_;
  MachineClock clock_;
  Site site_;
  Journal journal_;
  std::unique_ptr<Engine> engine_;

  Ticks wake_at_ = Ticks::max();
  std::optional<std::int64_t> die_at_command_;
  std::int64_t looks_ = 0;
  std::int64_t quiet_looks_ = 0;
  std::int64_t jobs_to_post_ = 0;
  Ticks handover_at_ = Ticks::max();  // Of acme's key.

  // If both sides lose the same stretch of history, nothing is left to recover it from. So only one
  // of them does in a seed.
  enum class Side { neither, journal, ledger } loses_history_ = Side::neither;
  bool restoring_ = false;
  bool journal_full_ = false;
  bool ledger_full_ = false;
};

}  // namespace spillway::sim

// One seed: the real engine, journal and books, some jobs, and random faults until all jobs end.
#pragma once

#include "daemon/engine/engine.hpp"
#include "tests/sim/ports.hpp"

namespace spillway::sim {

inline constexpr Money credit_each{1'000'000'000};
inline const std::vector<std::string> tenants{"acme", "bolt", "stranger"};

sqlite::Database in_memory(const sqlite::Schema& schema);

// Holds what the market was told against what happened.
void check_promises(World& world, LedgerHost& ledger, const SlurmModel& slurm, const Site& site);

class Scenario {
 public:
  explicit Scenario(World& world);
  void run();

 private:
  void set_up_ledger();
  void boot_ledger();
  void post_job();
  void add_conditions(JobSpec& spec, const std::string& tenant);
  void plan_wishes(const Digest& digest);
  void cancel_job(const Digest& digest);
  void release_job(const Digest& digest);
  void look_at_market();
  [[nodiscard]] bool is_quiet();

  void start_daemon();
  void wake_daemon(Millis delay);
  void step_daemon();
  void kill_daemon(Millis downtime);

  static constexpr std::int64_t fault_kinds = 22;
  void inject_fault(std::int64_t kind);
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

  Spell daemon_down_;
  Ticks wake_at_ = Ticks::max();
  std::optional<std::int64_t> die_at_command_;
  Seconds site_timeout_{};
  std::set<std::string> changed_jobs_;
  std::int64_t quiet_looks_ = 0;
  bool settled_ = false;
  bool ledger_full_ = false;
  bool journal_full_ = false;
  bool restoring_ = false;
  std::int64_t jobs_to_post_ = 0;
};

}  // namespace spillway::sim

// One site: the real engine and journal beside a model of Slurm, and what goes wrong there.
#pragma once

#include "daemon/engine/engine.hpp"
#include "tests/sim/ports.hpp"

namespace spillway::sim {

class SiteHost {
 public:
  SiteHost(Timeline& timeline, std::string name, LedgerHost& ledger);

  void start_daemon();
  void kill_daemon(Millis downtime);
  void kill_after_commands(std::int64_t count) { die_at_command_ = ports_.commands() + count; }
  [[nodiscard]] bool is_quiet();
  void check_journal();
  std::vector<AuditEntry> audit();

  World world;
  Folders folders{world};
  SlurmModel slurm{world, folders};
  MachineClock clock{world.timeline};
  Site site;
  Journal journal;
  bool journal_full = false;

 private:
  void wake_daemon(Millis delay);
  void step_daemon();

  SimPorts ports_;
  std::unique_ptr<Engine> engine_;
  Ticks wake_at_ = Ticks::max();
  std::optional<std::int64_t> die_at_command_;
};

}  // namespace spillway::sim

// What goes wrong in a scenario.
#include "daemon/journal/schema.hpp"
#include "tests/sim/databases.hpp"
#include "tests/sim/scenario.hpp"

namespace spillway::sim {
namespace {

// Writes that fail at the start, in the middle or at the very end of a step.
constexpr std::array<std::pair<const char*, const char*>, 4> journal_faults{{
    {"PRAGMA query_only = ON", "PRAGMA query_only = OFF"},
    {"CREATE TEMP TRIGGER no_room BEFORE INSERT ON jobs BEGIN SELECT RAISE(ROLLBACK, 'full'); END",
     "DROP TRIGGER IF EXISTS no_room"},
    {"CREATE TEMP TRIGGER no_room BEFORE INSERT ON reports BEGIN SELECT RAISE(FAIL, 'full'); END",
     "DROP TRIGGER IF EXISTS no_room"},
    {"CREATE TEMP TRIGGER no_room BEFORE INSERT ON markets BEGIN SELECT RAISE(ROLLBACK, 'full'); "
     "END",
     "DROP TRIGGER IF EXISTS no_room"},
}};

// A hang at a random time seldom meets a script that is well under way.
void hang_under_a_script(World& world) {
  const auto is_under_way = [&](const RunTruth& run) {
    return run.script_started && !run.script_finished && run.ends.empty() &&
           world.ticks() - *run.script_started > Seconds{20};
  };
  for (const auto& [digest, job] : world.jobs) {
    for (const auto& [index, task] : job.tasks) {
      if (world.workspace_hung || !task.has_run(is_under_way)) continue;
      world.note("hangs under a running script", "job " + job.id);
      return world.workspace_hung.begin(world.seconds(20, 90));
    }
  }
  if (world.troubled) world.after(Seconds{1}, [&world] { hang_under_a_script(world); });
}

void fill_journals_disk(SiteHost& host, Millis length) {
  if (host.journal_full) return;
  host.world.note("full journal disks", std::to_string(length.count()));
  const auto fault =
      journal_faults.at(static_cast<std::size_t>(host.world.pick(0, journal_faults.size() - 1)));
  host.journal_full = true;
  host.world.journal_full.begin(length);
  host.journal.database().run(fault.first);
  host.world.after(length, [&host, fault] {
    host.journal.database().run(fault.second);
    host.journal_full = false;
  });
}

}  // namespace

enum class Scenario::Fault {
  daemon_kill,
  kill_after_commit,
  controller_kill,
  controller_freeze,
  accounting_outage,
  full_queue,
  full_workspace,
  hung_workspace,
  lossy_ledger,
  ledger_kill,
  full_journal,
  full_ledger,
  journal_restore,
  ledger_restore,
  clock_step,
  damaged_row,
  smuggling,
  meddling,
};

// Each seed has its own few kinds of fault, so that rare ones meet each other often.
void Scenario::plan_faults() {
  using enum Fault;
  constexpr std::array faults{
      daemon_kill,       kill_after_commit, kill_after_commit, controller_kill, controller_kill,
      controller_freeze, controller_freeze, accounting_outage, full_queue,      full_workspace,
      hung_workspace,    lossy_ledger,      ledger_kill,       full_journal,    full_ledger,
      journal_restore,   ledger_restore,    clock_step,        damaged_row,     smuggling,
      meddling,          meddling,          meddling};
  Millis last = Seconds{60};
  for (std::int64_t kinds = timeline_.pick(0, 3 + 3 * std::ssize(sites)); kinds > 0; --kinds) {
    const Fault fault = faults.at(static_cast<std::size_t>(timeline_.pick(0, faults.size() - 1)));
    for (std::int64_t times = timeline_.pick(1, 5); times > 0; --times) {
      const Millis at = timeline_.seconds(1, timeline_.chance(70) ? 70 : trouble_time.count());
      last = std::max(last, at);
      timeline_.after(at, [this, fault] { inject(fault, any_site()); });
    }
  }
  if (timeline_.site_timeout < trouble_time && timeline_.chance(50))
    timeline_.after(timeline_.seconds(10, 59), [this] { let_slurm_die(any_site()); });
  timeline_.after(last, [this] { timeline_.troubled = false; });
}

void Scenario::inject(Fault fault, SiteHost& host) {
  const Millis length =
      host.world.chance(70) ? host.world.seconds(0, 15) : host.world.seconds(15, 120);
  const auto begin = [&](Trouble& trouble, const char* what) {
    host.world.note(what, std::to_string(length.count()));
    trouble.begin(length);
  };
  switch (fault) {
    case Fault::daemon_kill:
      return host.kill_daemon(length);
    case Fault::kill_after_commit:
      return host.kill_after_commands(host.world.pick(1, 6));
    case Fault::controller_kill:
      return host.slurm.kill_controller(std::max<Millis>(length / 2, Seconds{1}));
    case Fault::controller_freeze:
      // A tenant gives up on a job whose submit may be stuck there.
      if (host.world.chance(30))
        host.world.after(length / 2, [this, &host] { cancel_unstarted_job(host.world); });
      return begin(host.world.controller_frozen, "controller freezes");
    case Fault::accounting_outage:
      return begin(host.world.accounting_down, "slurmdbd outages");
    case Fault::full_queue:
      return begin(host.world.queue_full, "full queues");
    case Fault::full_workspace:
      return begin(host.world.workspace_full, "full workspaces");
    case Fault::hung_workspace:
      if (host.world.chance(30)) return hang_under_a_script(host.world);
      return begin(host.world.workspace_hung, "hung workspaces");
    case Fault::lossy_ledger:
      return begin(timeline_.ledger_lossy, "times of lost ledger replies");
    case Fault::ledger_kill:
      begin(timeline_.ledger_down, "ledger kills");
      if (!ledger_full_) ledger_.boot();
      return;
    case Fault::full_journal:
      if (!restoring_) fill_journals_disk(host, length);
      return;
    case Fault::full_ledger:
      return fill_ledgers_disk(length);
    case Fault::journal_restore:
      return restore_journal_later(host);
    case Fault::ledger_restore:
      return restore_ledger_later();
    case Fault::clock_step:
      host.clock.error = Seconds{host.world.pick(-30, 30) * host.world.pick(0, 86400)};
      host.world.note("clock steps", std::to_string(host.clock.error.count()));
      return host.world.clock_steps.add(host.world.now(), host.world.now());
    case Fault::damaged_row:
      return damage_a_row(host);
    case Fault::smuggling:
      return host.slurm.smuggle_job();
    case Fault::meddling:
      for (int times = 0; times < 3; ++times) host.slurm.meddle();
  }
}

// For longer than the ledger waits, while the daemon goes on calling it and tenants give up.
void Scenario::let_slurm_die(SiteHost& host) {
  host.world.note("sites whose Slurm stays dead");
  host.slurm.kill_controller(3 * host.world.site_timeout);
  host.world.after(host.world.seconds(1, 20), [this, &host] {
    for (auto& [digest, job] : host.world.jobs) {
      if (host.world.chance(50)) cancel_job(job);
    }
  });
}

void Scenario::damage_a_row(SiteHost& host) {
  if (host.journal_full || restoring_ || loses_history_ == Side::ledger) return;
  host.kill_daemon(host.world.seconds(0, 15));
  const auto damaged = first_column(host.journal.database().query(
      "UPDATE jobs SET progress = 'torn' WHERE number = (SELECT min(number) FROM jobs WHERE phase "
      "< 2 AND number >= ?) RETURNING digest",
      host.world.pick(1, 5)));
  if (damaged.empty() || !host.world.jobs.contains(damaged.front())) return;
  JobTruth& job = host.world.jobs.at(damaged.front());
  host.world.note("damaged rows", "job " + job.id);
  job.lost_by_journal.add(job.posted_at, host.world.now());
  loses_history_ = Side::journal;
}

void Scenario::fill_ledgers_disk(Millis length) {
  if (ledger_full_ || restoring_) return;
  timeline_.note("full ledger disks", std::to_string(length.count()));
  ledger_full_ = true;
  timeline_.ledger_full.begin(length);
  ledger_.database.run("PRAGMA query_only = ON");
  timeline_.after(length, [this] {
    ledger_.database.run("PRAGMA query_only = OFF");
    ledger_full_ = false;
  });
}

void Scenario::restore_journal_later(SiteHost& host) {
  if (restoring_ || host.journal_full || loses_history_ == Side::ledger) return;
  restoring_ = true;
  loses_history_ = Side::journal;
  host.world.note("backups");
  const auto backup =
      std::make_shared<sqlite::Database>(copy_of(host.journal.database(), journal_schema));
  host.world.after(host.world.seconds(1, 60), [this, &host, backup, taken_at = host.world.now()] {
    // It takes an operator longer than a call takes to land.
    host.kill_daemon(host.world.seconds(5, 30));
    host.world.note("journal restores");
    host.journal.database().restore(*backup).value();
    // Then the daemon has to work for a while before it can learn that its journal is behind.
    if (host.world.chance(20)) timeline_.ledger_down.begin(host.world.seconds(30, 60));
    for (auto& [digest, job] : host.world.jobs) job.lost_by_journal.add(taken_at, host.world.now());
    // A record that the ledger has not stored, once the last call has landed, exists nowhere.
    host.world.after(Seconds{4}, [this, &host] {
      const auto stored = std::ssize(ledger_.books->records_after(host.world.site, 0).value());
      std::erase_if(host.world.records_sent, [&](const auto& sent) { return sent.first > stored; });
    });
    // 'site restore' says so in the journal, and copying the file back does not.
    if (host.world.chance(50)) {
      host.journal.reread_feed("ledger", true);
    } else {
      host.world.note("silent journal restores");
    }
    restoring_ = false;
  });
}

void Scenario::restore_ledger_later() {
  if (restoring_ || ledger_full_ || loses_history_ == Side::journal) return;
  restoring_ = true;
  loses_history_ = Side::ledger;
  timeline_.note("backups");
  const auto backup =
      std::make_shared<sqlite::Database>(copy_of(ledger_.database, ledger::schema()));
  timeline_.after(timeline_.seconds(1, 60), [this, backup, taken_at = timeline_.now()] {
    timeline_.note("ledger restores");
    timeline_.lost_by_ledger.add(taken_at, timeline_.now());
    timeline_.ledger_down.begin(timeline_.seconds(3, 30));
    ledger_.books.reset();
    ledger_.database.restore(*backup).value();
    ledger::skip_lost_ids(ledger_.store, std::nullopt, ledger_.clock.now()).value();
    ledger_.boot();
    for (JobTruth* each : jobs_) {
      JobTruth& job = *each;
      const auto kept =
          ledger_.books->job_by_request_id(job.tenant, job.request.request_id).value();
      job.forgotten_by_ledger = !kept;
      if (kept && is_final(kept->status.state) && job.final_at) {
        job.final_cost = kept->cost.value_or(Money{});
        continue;
      }
      job.final_at.reset();
      ledger_.changed_jobs.insert(job.id);
    }
    restoring_ = false;
  });
}

}  // namespace spillway::sim

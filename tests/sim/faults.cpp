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
  for (std::int64_t kinds = world_.pick(0, 6); kinds > 0; --kinds) {
    const Fault fault = faults.at(static_cast<std::size_t>(world_.pick(0, faults.size() - 1)));
    for (std::int64_t times = world_.pick(1, 5); times > 0; --times) {
      const Millis at = world_.seconds(1, world_.chance(70) ? 70 : trouble_time.count());
      last = std::max(last, at);
      world_.after(at, [this, fault] { inject(fault); });
    }
  }
  if (world_.site_timeout < trouble_time && world_.chance(50))
    world_.after(world_.seconds(10, 59), [this] { let_slurm_die(); });
  world_.after(last, [this] { world_.troubled = false; });
}

void Scenario::inject(Fault fault) {
  const Millis length = world_.chance(70) ? world_.seconds(0, 15) : world_.seconds(15, 120);
  const auto begin = [&](Trouble& trouble, const char* what) {
    world_.note(what, std::to_string(length.count()));
    trouble.begin(length);
  };
  switch (fault) {
    case Fault::daemon_kill:
      return kill_daemon(length);
    case Fault::kill_after_commit:
      die_at_command_ = ports_.commands() + world_.pick(1, 6);
      return;
    case Fault::controller_kill:
      return slurm_.kill_controller(std::max<Millis>(length / 2, Seconds{1}));
    case Fault::controller_freeze:
      // A tenant gives up on a job whose submit may be stuck there.
      if (world_.chance(30)) world_.after(length / 2, [this] { cancel_unstarted_job(); });
      return begin(world_.controller_frozen, "controller freezes");
    case Fault::accounting_outage:
      return begin(world_.accounting_down, "slurmdbd outages");
    case Fault::full_queue:
      return begin(world_.queue_full, "full queues");
    case Fault::full_workspace:
      return begin(world_.workspace_full, "full workspaces");
    case Fault::hung_workspace:
      if (world_.chance(30)) return hang_under_a_script();
      return begin(world_.workspace_hung, "hung workspaces");
    case Fault::lossy_ledger:
      return begin(world_.ledger_lossy, "times of lost ledger replies");
    case Fault::ledger_kill:
      begin(world_.ledger_down, "ledger kills");
      if (!ledger_full_) ledger_.boot();
      return;
    case Fault::full_journal:
      return fill_journals_disk(length);
    case Fault::full_ledger:
      return fill_ledgers_disk(length);
    case Fault::journal_restore:
      return restore_journal_later();
    case Fault::ledger_restore:
      return restore_ledger_later();
    case Fault::clock_step:
      clock_.error = Seconds{world_.pick(-30, 30) * world_.pick(0, 86400)};
      world_.note("clock steps", std::to_string(clock_.error.count()));
      return world_.clock_steps.add(world_.now(), world_.now());
    case Fault::damaged_row:
      return damage_a_row();
    case Fault::smuggling:
      return slurm_.smuggle_job();
    case Fault::meddling:
      for (int times = 0; times < 3; ++times) slurm_.meddle();
  }
}

// A hang at a random time seldom meets a script that is well under way.
void Scenario::hang_under_a_script() {
  const auto is_under_way = [&](const RunTruth& run) {
    return run.script_started && !run.script_finished && run.ends.empty() &&
           world_.ticks() - *run.script_started > Seconds{20};
  };
  for (const auto& [digest, job] : world_.jobs) {
    for (const auto& [index, task] : job.tasks) {
      if (world_.workspace_hung || !task.has_run(is_under_way)) continue;
      world_.note("hangs under a running script", "job " + job.id);
      return world_.workspace_hung.begin(world_.seconds(20, 90));
    }
  }
  if (world_.troubled) world_.after(Seconds{1}, [this] { hang_under_a_script(); });
}

// For longer than the ledger waits, while the daemon goes on calling it and tenants give up.
void Scenario::let_slurm_die() {
  world_.note("sites whose Slurm stays dead");
  slurm_.kill_controller(3 * world_.site_timeout);
  world_.after(world_.seconds(1, 20), [this] {
    for (auto& [digest, job] : world_.jobs) {
      if (world_.chance(50)) cancel_job(job);
    }
  });
}

void Scenario::damage_a_row() {
  if (journal_full_ || restoring_ || loses_history_ == Side::ledger) return;
  kill_daemon(world_.seconds(0, 15));
  const auto damaged = first_column(journal_.database().query(
      "UPDATE jobs SET progress = 'torn' WHERE number = (SELECT min(number) FROM jobs WHERE phase "
      "< 2 AND number >= ?) RETURNING digest",
      world_.pick(1, 5)));
  if (damaged.empty() || !world_.jobs.contains(damaged.front())) return;
  JobTruth& job = world_.jobs.at(damaged.front());
  world_.note("damaged rows", "job " + job.id);
  job.lost_by_journal.add(job.posted_at, world_.now());
  loses_history_ = Side::journal;
}

void Scenario::fill_journals_disk(Millis length) {
  if (journal_full_ || restoring_) return;
  world_.note("full journal disks", std::to_string(length.count()));
  const auto fault =
      journal_faults.at(static_cast<std::size_t>(world_.pick(0, journal_faults.size() - 1)));
  journal_full_ = true;
  world_.journal_full.begin(length);
  journal_.database().run(fault.first);
  world_.after(length, [this, fault] {
    journal_.database().run(fault.second);
    journal_full_ = false;
  });
}

void Scenario::fill_ledgers_disk(Millis length) {
  if (ledger_full_ || restoring_) return;
  world_.note("full ledger disks", std::to_string(length.count()));
  ledger_full_ = true;
  world_.ledger_full.begin(length);
  ledger_.database.run("PRAGMA query_only = ON");
  world_.after(length, [this] {
    ledger_.database.run("PRAGMA query_only = OFF");
    ledger_full_ = false;
  });
}

void Scenario::restore_journal_later() {
  if (restoring_ || journal_full_ || loses_history_ == Side::ledger) return;
  restoring_ = true;
  loses_history_ = Side::journal;
  world_.note("backups");
  const auto backup =
      std::make_shared<sqlite::Database>(copy_of(journal_.database(), journal_schema));
  world_.after(world_.seconds(1, 60), [this, backup, taken_at = world_.now()] {
    // It takes an operator longer than a call takes to land.
    kill_daemon(world_.seconds(5, 30));
    world_.note("journal restores");
    journal_.database().restore(*backup).value();
    // Then the daemon has to work for a while before it can learn that its journal is behind.
    if (world_.chance(20)) world_.ledger_down.begin(world_.seconds(30, 60));
    for (auto& [digest, job] : world_.jobs) job.lost_by_journal.add(taken_at, world_.now());
    // A record that the ledger has not stored, once the last call has landed, exists nowhere.
    world_.after(Seconds{4}, [this] {
      const auto stored = std::ssize(ledger_.books->records_after(site_name, 0).value());
      std::erase_if(ledger_.records_sent, [&](const auto& sent) { return sent.first > stored; });
    });
    // 'site restore' says so in the journal, and copying the file back does not.
    if (world_.chance(50)) {
      journal_.reread_feed("ledger", true);
    } else {
      world_.note("silent journal restores");
    }
    restoring_ = false;
  });
}

void Scenario::restore_ledger_later() {
  if (restoring_ || ledger_full_ || loses_history_ == Side::journal) return;
  restoring_ = true;
  loses_history_ = Side::ledger;
  world_.note("backups");
  const auto backup =
      std::make_shared<sqlite::Database>(copy_of(ledger_.database, ledger::schema()));
  world_.after(world_.seconds(1, 60), [this, backup, taken_at = world_.now()] {
    world_.note("ledger restores");
    world_.lost_by_ledger.add(taken_at, world_.now());
    world_.ledger_down.begin(world_.seconds(3, 30));
    ledger_.books.reset();
    ledger_.database.restore(*backup).value();
    ledger::skip_lost_ids(ledger_.store, std::nullopt, ledger_.clock.now()).value();
    ledger_.boot();
    for (auto& [digest, job] : world_.jobs) {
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

// What goes wrong in a scenario.
#include "daemon/journal/schema.hpp"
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

std::shared_ptr<sqlite::Database> copy_of(sqlite::Database& database,
                                          const sqlite::Schema& schema) {
  auto copy = std::make_shared<sqlite::Database>(in_memory(schema));
  copy->restore(database).value();
  return copy;
}

}  // namespace

void Scenario::inject_fault(std::int64_t kind) {
  const Millis length = world_.chance(70) ? world_.seconds(0, 15) : world_.seconds(15, 120);
  const auto cast = [&](Spell& spell, const char* what) {
    world_.note(what, std::to_string(length.count()));
    spell.cast(length);
  };
  switch (kind) {
    case 0:
      return kill_daemon(length);
    case 1:
    case 2:
      die_at_command_ = ports_.commands() + world_.pick(1, 6);
      return;
    case 3:
    case 4:
      return slurm_.kill_controller(std::max<Millis>(length / 2, Seconds{1}));
    case 5:
    case 6:
      return cast(slurm_.frozen, "controller freezes");
    case 7:
      return cast(slurm_.accounting_down, "slurmdbd outages");
    case 8:
      return cast(slurm_.queue_full, "full queues");
    case 9:
      world_.full_workspaces.emplace_back(world_.now(),
                                          world_.now() + std::chrono::floor<Seconds>(length));
      return cast(folders_.full, "full workspaces");
    case 10:
      return cast(folders_.hung, "hung workspaces");
    case 11:
      return cast(ledger_.lossy, "spells of lost ledger replies");
    case 12:
      cast(ledger_.down, "ledger kills");
      if (!ledger_full_) boot_ledger();
      return;
    case 13:
      return fill_journals_disk(length);
    case 14:
      return fill_ledgers_disk(length);
    case 15:
      return restore_journal_later();
    case 16:
      return restore_ledger_later();
    case 17:
      world_.note("clock steps");
      clock_.error = Seconds{world_.pick(-30, 30) * world_.pick(0, 86400)};
      return;
    case 18:
      return damage_a_row();
    default:
      for (int times = 0; times < 3; ++times) slurm_.meddle();
  }
}

// For that job it is as if the journal had been restored, so the ledger must not be as well.
void Scenario::damage_a_row() {
  if (journal_full_ || restoring_ || world_.happened("ledger restores")) return;
  kill_daemon(world_.seconds(0, 15));
  const auto damaged = journal_.database().run(
      "UPDATE jobs SET progress = 'torn' WHERE number = (SELECT min(number) FROM jobs WHERE phase "
      "< 2 AND number >= ?)",
      world_.pick(1, 5));
  if (damaged == 0) return;
  world_.note("damaged rows");
  world_.note("journal restores");
}

void Scenario::fill_journals_disk(Millis length) {
  if (journal_full_ || restoring_) return;
  world_.note("full journal disks", std::to_string(length.count()));
  const auto fault =
      journal_faults.at(static_cast<std::size_t>(world_.pick(0, journal_faults.size() - 1)));
  journal_full_ = true;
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
  ledger_.database->run("PRAGMA query_only = ON");
  world_.after(length, [this] {
    ledger_.database->run("PRAGMA query_only = OFF");
    ledger_full_ = false;
  });
}

// If both sides lose the same stretch of history, nothing is left to recover it from. So a seed
// restores only one of them.
void Scenario::restore_journal_later() {
  if (restoring_ || journal_full_ || world_.happened("ledger restores")) return;
  restoring_ = true;
  world_.note("backups");
  world_.after(world_.seconds(1, 60), [this,
                                       backup = copy_of(journal_.database(), journal_schema)] {
    // It takes an operator longer than a call takes to land.
    kill_daemon(world_.seconds(5, 30));
    world_.note("journal restores");
    journal_.database().restore(*backup).value();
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
  if (restoring_ || ledger_full_ || world_.happened("journal restores")) return;
  restoring_ = true;
  world_.note("backups");
  world_.after(
      world_.seconds(1, 60), [this, backup = copy_of(*ledger_.database, ledger::schema())] {
        world_.note("ledger restores");
        ledger_.down.cast(world_.seconds(3, 30));
        ledger_.books.reset();
        ledger_.database->restore(*backup).value();
        ledger::skip_lost_ids(*ledger_.store, std::nullopt, ledger_.clock.now()).value();
        boot_ledger();
        for (auto& [digest, job] : world_.jobs) {
          job.final_at.reset();
          job.forgotten_by_ledger =
              !ledger_.books->job_by_request_id(job.tenant, job.request.request_id).value();
          changed_jobs_.insert(job.id);
        }
        restoring_ = false;
      });
}

}  // namespace spillway::sim

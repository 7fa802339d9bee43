// What jobs wait for, and the folders that wait to be removed.
#include "daemon/journal/journal.hpp"

namespace spillway {

namespace {

std::int64_t bits_of(QuietEnds ends) { return (ends.success ? 1 : 0) + (ends.failure ? 2 : 0); }

}  // namespace

void Journal::add_wait(const Digest& awaited, const Digest& waiter, QuietEnds quiet) {
  database_.run(
      "INSERT INTO waits VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET quiet_ends = quiet_ends & "
      "?3",
      awaited, waiter, bits_of(quiet));
}

void Journal::drop_waits(const Digest& waiter) {
  database_.run("DELETE FROM waits WHERE waiter = ?", waiter);
}

bool Journal::wake_waiters(const Digest& awaited, JobState state) {
  if (!is_final(state)) {
    return database_.run(
               "REPLACE INTO alarms SELECT waiter, 0 FROM waits WHERE awaited = ? AND quiet_ends = "
               "0",
               awaited) > 0;
  }
  const bool succeeded = state == JobState::completed;
  const auto woken = database_.run(
      "REPLACE INTO alarms SELECT waiter, 0 FROM waits AS own WHERE awaited = ?1 AND"
      " (quiet_ends & ?2 = 0 OR NOT EXISTS"
      " (SELECT 1 FROM waits WHERE waiter = own.waiter AND quiet_ends > 0 AND awaited != ?1))",
      awaited, bits_of({succeeded, !succeeded}));
  database_.run("UPDATE waits SET quiet_ends = 0 WHERE awaited = ?", awaited);
  return woken > 0;
}

void Journal::set_alarm(const Digest& digest, Timestamp at) {
  database_.run(
      "INSERT INTO alarms VALUES (?1, ?2) ON CONFLICT DO UPDATE SET at = ?2 WHERE at > ?2", digest,
      to_unix(at));
}

std::vector<Digest> Journal::take_alarms(Timestamp now, std::int64_t limit) {
  auto due = first_column(database_.query(
      "SELECT digest FROM alarms WHERE at <= ? ORDER BY at LIMIT ?", to_unix(now), limit));
  for (const Digest& digest : due) database_.run("DELETE FROM alarms WHERE digest = ?", digest);
  return due;
}

std::optional<Digest> Journal::earlier_namesake(const JobRow& row) {
  auto rows = database_.query(
      "SELECT digest FROM jobs WHERE phase < 2 AND market = ? AND tenant = ? AND name = ?"
      " AND number < (SELECT number FROM jobs WHERE digest = ?) ORDER BY number DESC LIMIT 1",
      row.market, row.tenant, row.name, row.digest);
  return rows.next() ? std::optional{rows.text(0)} : std::nullopt;
}

std::vector<Digest> Journal::staging(const std::string& tenant, std::int64_t limit) {
  return first_column(database_.query(
      "SELECT digest FROM jobs WHERE phase < 2 AND staging AND tenant = ? ORDER BY number LIMIT ?",
      tenant, limit));
}

void Journal::add_folder(const std::string& tenant, const std::string& name, Timestamp ended_at) {
  database_.run("INSERT OR IGNORE INTO folders VALUES (?, ?, ?)", tenant, name, to_unix(ended_at));
}

void Journal::remove_folder(const std::string& tenant, const std::string& name) {
  database_.run("DELETE FROM folders WHERE tenant = ? AND name = ?", tenant, name);
}

std::vector<std::string> Journal::folders_before(const std::string& tenant, Timestamp time,
                                                 std::int64_t limit) {
  return first_column(database_.query(
      "SELECT name FROM folders WHERE tenant = ? AND ended_at <= ? ORDER BY ended_at LIMIT ?",
      tenant, to_unix(time), limit));
}

}  // namespace spillway

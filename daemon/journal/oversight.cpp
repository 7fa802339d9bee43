// What the journal keeps for the operator: the controls, the audit log, and its own size.
#include "core/pricing/maintenance.hpp"
#include "daemon/journal/journal.hpp"

namespace spillway {
namespace {

constexpr std::int64_t rows_per_round = 256;

// Until then a market could offer a forgotten request again, and have it run a second time.
constexpr Seconds replay_window = postponement_max + std::chrono::days{2};

}  // namespace

void describe(Json& json, AuditEntry& entry) {
  json.sparse("number", entry.number);
  json.field("at", entry.at);
  json.field("event", entry.event);
  json.sparse("tenant", entry.tenant);
  json.sparse("job", entry.job);
  json.sparse("by", entry.by);
  json.sparse("detail", entry.detail);
  json.sparse("reason_code", entry.reason_code);
}

std::string Journal::controls() {
  auto rows = database_.query("SELECT controls FROM controls");
  return rows.next() ? rows.text(0) : "{}";
}

void Journal::save_controls(const std::string& controls) {
  database_.run("REPLACE INTO controls VALUES (1, ?)", controls);
}

void Journal::add_audit(const AuditEntry& entry) {
  database_.run("INSERT INTO audit (entry) VALUES (?)", to_json(entry));
}

std::vector<AuditEntry> Journal::audit_after(std::int64_t number, std::int64_t limit) {
  std::vector<AuditEntry> entries;
  auto rows = database_.query(
      "SELECT number, entry FROM audit WHERE number > ? ORDER BY number LIMIT ?", number, limit);
  while (rows.next()) {
    entries.emplace_back(intact(from_json<AuditEntry>(rows.text(1)))).number = rows.integer(0);
  }
  return entries;
}

// An entry about a task names it as "7_3".
std::vector<AuditEntry> Journal::audit_of(const std::string& tenant, const std::string& job) {
  std::vector<AuditEntry> entries;
  auto rows = database_.query(
      "SELECT number, entry FROM audit WHERE instr(entry, ?) ORDER BY number", R"("job":")" + job);
  while (rows.next()) {
    AuditEntry entry = intact(from_json<AuditEntry>(rows.text(1)));
    entry.number = rows.integer(0);
    if (entry.tenant == tenant && (entry.job == job || entry.job.starts_with(job + "_")))
      entries.push_back(std::move(entry));
  }
  return entries;
}

std::int64_t Journal::last_audit() {
  return database_.integer("SELECT max(number) FROM audit").value_or(0);
}

// A restore undoes no lease, no order of the operator's and no line of the audit log. A journal too
// damaged to be read passes on nothing.
void Journal::inherit_from(Journal& replaced) {
  std::ignore = write([&] {
    return replaced.read([&]() -> Result<void> {
      if (replaced.last_audit() <= last_audit()) return {};
      save_controls(replaced.controls());
      auto rows = replaced.database_.query(
          "SELECT entry FROM audit WHERE number > ? ORDER BY number", last_audit());
      while (rows.next()) database_.run("INSERT INTO audit (entry) VALUES (?)", rows.text(0));
      return {};
    });
  });
}

std::int64_t Journal::recall(const std::string& tenant, bool active_too) {
  const std::int64_t count = database_.run(
      "UPDATE jobs SET recalled = 1 WHERE phase < 2 AND ?1 IN ('', tenant) AND (phase = 0 OR ?2)",
      tenant, active_too);
  database_.run("REPLACE INTO alarms SELECT digest, 0 FROM jobs WHERE phase < 2 AND recalled");
  return count;
}

std::vector<std::int64_t> Journal::wake_waiting(std::int64_t after, std::int64_t limit) {
  std::vector<std::int64_t> positions;
  auto rows = database_.query(
      "SELECT position, digest FROM jobs INDEXED BY jobs_by_position WHERE phase < 2 AND phase = 0 "
      "AND position > ? ORDER BY position LIMIT ?",
      after, limit);
  while (rows.next()) {
    positions.push_back(rows.integer(0));
    set_alarm(rows.text(1), {});
  }
  return positions;
}

std::vector<Admitted> Journal::admitted_since(Timestamp time) {
  std::vector<Admitted> found;
  auto rows = database_.query(
      "SELECT admitted_at, tenant, partition FROM jobs WHERE admitted_at >= ? ORDER BY admitted_at",
      to_unix(time));
  while (rows.next()) found.push_back({from_unix(rows.integer(0)), rows.text(1), rows.text(2)});
  return found;
}

bool Journal::has_unsent_logs(const std::string& tenant) {
  return database_
      .integer("SELECT 1 FROM logs CROSS JOIN jobs USING (digest) WHERE tenant = ?", tenant)
      .has_value();
}

void Journal::forget_files_of(const std::string& tenant) {
  database_.run("DELETE FROM folders WHERE tenant = ?", tenant);
  database_.run(
      "UPDATE set_aside SET text = '' WHERE name IN (SELECT digest FROM jobs WHERE tenant = ?)",
      tenant);
}

bool Journal::prune(Timestamp before, Timestamp now) {
  // An open job may depend on an ended one's tasks, and one that is due for review may yet say so.
  const std::vector<Digest> digests =
      first_column(database_.query("SELECT digest FROM jobs WHERE ended_at < ? AND expires_at < ?"
                                   " AND digest NOT IN (SELECT awaited FROM waits) AND NOT EXISTS "
                                   "(SELECT 1 FROM alarms WHERE at = 0)"
                                   " AND digest NOT IN (SELECT digest FROM logs) AND market NOT IN "
                                   "(SELECT market FROM drafts) LIMIT ?",
                                   to_unix(before), to_unix(now - replay_window), rows_per_round));
  for (const Digest& digest : digests) {
    forget_job(digest);
    for (const char* removal :
         {"DELETE FROM meters WHERE digest = ?", "DELETE FROM billed WHERE digest = ?",
          "DELETE FROM delegated WHERE digest = ?", "DELETE FROM cancels WHERE digest = ?"}) {
      database_.run(removal, digest);
    }
  }
  database_.run("DELETE FROM set_aside WHERE at < ?", to_unix(before));
  const std::int64_t statuses = database_.run(
      "DELETE FROM reports WHERE rowid IN (SELECT reports.rowid FROM reports"
      " JOIN markets ON name = market WHERE at < ? AND number < delivered LIMIT ?)",
      to_unix(before), rows_per_round);
  return std::max(std::ssize(digests), statuses) == rows_per_round;
}

}  // namespace spillway

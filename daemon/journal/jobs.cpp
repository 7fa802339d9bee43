// The journal's file, its jobs and its markets.
#include "adapters/sqlite/backup.hpp"
#include "daemon/journal/journal.hpp"
#include "daemon/journal/schema.hpp"

namespace spillway {

Result<Journal> Journal::open(const std::string& path) {
  auto database = sqlite::Database::open(path, journal_schema);
  if (!database) return fail(database.error());
  return Journal{std::move(*database)};
}

Result<Journal> Journal::open_to_read(const std::string& path) {
  auto database = sqlite::Database::open_to_read(path, journal_schema);
  if (!database) return fail(database.error());
  return Journal{std::move(*database)};
}

Result<void> Journal::back_up(const std::string& state_dir, const std::string& file) {
  return sqlite::back_up(path_in(state_dir), journal_schema, file);
}

Result<std::string> Journal::restore(const std::string& state_dir, const std::string& file) {
  return sqlite::restore(path_in(state_dir), journal_schema, file, [&](const std::string& copy) {
    auto journal = open(copy);
    if (!journal) return Result<void>{fail(journal.error())};
    return journal->write([&]() -> Result<void> {
      for (const auto& name : first_column(journal->database_.query("SELECT name FROM markets"))) {
        journal->reread_feed(name, true);
      }
      if (auto replaced = open_to_read(path_in(state_dir))) journal->inherit_from(*replaced);
      return {};
    });
  });
}

void Journal::save_job(const StoredJob& job) {
  const auto& [row, phase, progress] = job;
  const std::int64_t admitted_at = to_unix(row.admitted_at.value_or(Timestamp{}));
  // SQLite rewrites each index on a column that is set, whether or not its value changes.
  const auto updated = database_.run(
      "UPDATE jobs SET progress = ? WHERE digest = ? AND (user, position, phase, history_lost,"
      " blocked, staging, expires_at, admitted_at) IS (?, ?, ?, ?, ?, ?, ?, nullif(?, 0))",
      progress, row.digest, row.user, row.position, std::to_underlying(phase), row.history_lost,
      row.blocked, row.staging, to_unix(row.expires_at), admitted_at);
  if (updated > 0) return;

  database_.run(
      "INSERT INTO jobs (digest, market, id, tenant, request_id, partition, user, position, phase,"
      " expires_at, history_lost, name, blocked, staging, need, admitted_at, progress, track)"
      " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0), ?, ?)"
      " ON CONFLICT (digest) DO UPDATE SET user = excluded.user, position = excluded.position,"
      " phase = excluded.phase, history_lost = excluded.history_lost, blocked = excluded.blocked,"
      " staging = excluded.staging, progress = excluded.progress,"
      " expires_at = excluded.expires_at, admitted_at = excluded.admitted_at",
      row.digest, row.market, row.id, row.tenant, row.request_id, row.partition, row.user,
      row.position, std::to_underlying(phase), to_unix(row.expires_at), row.history_lost, row.name,
      row.blocked, row.staging, to_json(row.need), admitted_at, progress,
      std::to_underlying(row.need.track));
}

void Journal::save_terms(const JobRow& row) {
  database_.run("UPDATE jobs SET partition = ?, name = ?, need = ? WHERE digest = ?", row.partition,
                row.name, to_json(row.need), row.digest);
  database_.run("UPDATE delegated SET ceiling = ? WHERE digest = ? AND ceiling > 0",
                row.need.ceiling.micros, row.digest);
}

void Journal::note_end(const Digest& digest, Timestamp at) {
  database_.run("UPDATE jobs SET ended_at = ? WHERE digest = ?", to_unix(at), digest);
  drop_waits(digest);
  database_.run("UPDATE delegated SET ceiling = 0 WHERE digest = ?", digest);
}

void Journal::save_task(const Digest& digest, TaskIndex task, const std::string& progress) {
  database_.run(
      "INSERT INTO tasks VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET progress = excluded.progress",
      digest, task, progress);
}

std::optional<StoredJob> Journal::job(const Digest& digest) {
  auto rows = database_.query(
      "SELECT market, id, tenant, request_id, partition, user, position, phase, expires_at,"
      " history_lost, name, blocked, staging, need, admitted_at, recalled, progress"
      " FROM jobs WHERE digest = ?",
      digest);
  if (!rows.next()) return std::nullopt;
  if (rows.integer(7) < 0 || rows.integer(7) > std::to_underlying(Phase::finished))
    throw Damage(digest, "it has an impossible phase");
  JobRow row{
      .digest = digest,
      .market = rows.text(0),
      .id = rows.text(1),
      .tenant = rows.text(2),
      .request_id = rows.text(3),
      .partition = rows.text(4),
      .user = rows.text(5),
      .position = rows.integer(6),
      .expires_at = from_unix(rows.integer(8)),
      .history_lost = rows.integer(9) != 0,
      .name = rows.text(10),
      .blocked = rows.integer(11) != 0,
      .staging = rows.integer(12) != 0,
      .need = intact(from_json<Need>(rows.text(13)), digest),
      .admitted_at = rows.is_null(14) ? std::nullopt : std::optional{from_unix(rows.integer(14))},
      .recalled = rows.integer(15) != 0};
  return StoredJob{std::move(row), static_cast<Phase>(rows.integer(7)), rows.text(16)};
}

std::optional<std::string> Journal::job_with_request_id(const JobRow& like, Timestamp open_since) {
  auto rows = database_.query(
      "SELECT id FROM jobs WHERE market = ? AND tenant = ? AND request_id = ?"
      " AND (ended_at < ?) IS NOT TRUE",
      like.market, like.tenant, like.request_id, to_unix(open_since));
  return rows.next() ? std::optional{rows.text(0)} : std::nullopt;
}

std::vector<std::pair<TaskIndex, std::string>> Journal::tasks(const Digest& digest) {
  std::vector<std::pair<TaskIndex, std::string>> found;
  auto rows = database_.query("SELECT task, progress FROM tasks WHERE digest = ?", digest);
  while (rows.next()) found.emplace_back(rows.integer(0), rows.text(1));
  return found;
}

std::vector<Digest> Journal::digests_from(const std::string& prefix) {
  return first_column(database_.query(
      "SELECT digest FROM jobs WHERE digest >= ?1 AND digest < ?1 || 'g' LIMIT 16", prefix));
}

std::optional<JobLabel> Journal::label(const Digest& digest) {
  const auto number = database_.integer("SELECT number FROM jobs WHERE digest = ?", digest);
  return number ? std::optional{labels_after(*number - 1, 1).at(0)} : std::nullopt;
}

std::vector<JobLabel> Journal::labels_after(std::int64_t number, std::int64_t limit,
                                            const JobSearch& search) {
  std::vector<JobLabel> labels;
  auto rows = database_.query(
      "SELECT number, digest, market, id, tenant, ended_at IS NOT NULL FROM jobs WHERE number > ?1"
      " AND ?3 IN ('', id) AND ?4 IN ('', tenant) AND (?5 = '' OR instr(progress, ?5) OR EXISTS"
      " (SELECT 1 FROM tasks WHERE digest = jobs.digest AND instr(progress, ?5)))"
      " ORDER BY number LIMIT ?2",
      number, limit, search.id, search.tenant, search.mentioning);
  while (rows.next())
    labels.push_back({rows.integer(0), rows.text(1), rows.text(2), rows.text(3), rows.text(4),
                      rows.integer(5) != 0});
  return labels;
}

std::int64_t Journal::open_jobs_of(const std::string& tenant) {
  return database_
      .integer("SELECT count(*) FROM jobs INDEXED BY jobs_by_name WHERE phase < 2 AND tenant = ?",
               tenant)
      .value_or(0);
}

std::vector<Digest> Journal::active_jobs() {
  return first_column(database_.query("SELECT digest FROM jobs WHERE phase = 1 ORDER BY position"));
}

std::int64_t Journal::waiting_count() {
  return database_.integer("SELECT count(*) FROM jobs WHERE phase = 0").value_or(0);
}

std::int64_t Journal::last_position() {
  return database_.integer("SELECT max(position) FROM jobs WHERE phase < 2").value_or(0);
}

std::vector<QueueKey> Journal::queues() {
  std::vector<QueueKey> found;
  // One seek for each queue, however long they are.
  for (QueueKey last;; found.push_back(last)) {
    auto rows = database_.query(
        "SELECT market, tenant, partition, track FROM jobs WHERE phase = 0 AND NOT blocked"
        " AND (market, tenant, partition, track, position) > (?, ?, ?, ?, 9223372036854775807)"
        " ORDER BY market, tenant, partition, track, position LIMIT 1",
        last.market, last.tenant, last.partition, std::to_underlying(last.track));
    if (!rows.next()) return found;
    last = {rows.text(0), rows.text(1), rows.text(2), static_cast<Track>(rows.integer(3))};
  }
}

std::optional<InLine> Journal::next_in(const QueueKey& queue, std::int64_t after) {
  auto rows = database_.query(
      "SELECT position, digest, need FROM jobs WHERE phase = 0 AND NOT blocked AND market = ?"
      " AND tenant = ? AND partition = ? AND track = ? AND position > ? ORDER BY position LIMIT 1",
      queue.market, queue.tenant, queue.partition, std::to_underlying(queue.track), after);
  if (!rows.next()) return std::nullopt;
  return InLine{rows.integer(0), rows.text(1), intact(from_json<Need>(rows.text(2)), rows.text(1))};
}

std::vector<Digest> Journal::expired(const std::string& market, Timestamp now, std::int64_t limit) {
  return first_column(database_.query(
      "SELECT digest FROM jobs WHERE phase = 0 AND market = ? AND expires_at <= ? LIMIT ?", market,
      to_unix(now), limit));
}

MarketRow Journal::market(const std::string& name) {
  auto rows = database_.query(
      "SELECT id, cursor, last_report, delivered, offerings, history_lost, closed_through,"
      " handing_back, read_at, counted FROM markets WHERE name = ?",
      name);
  if (!rows.next()) return {.offerings = "[]"};
  return {rows.text(0),    rows.text(1),         rows.integer(2),
          rows.integer(3), rows.text(4),         rows.integer(5) != 0,
          rows.text(6),    rows.integer(7) != 0, from_unix(rows.integer(8)),
          rows.integer(9)};
}

void Journal::save_market(const std::string& name, const MarketRow& row) {
  database_.run("REPLACE INTO markets VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", name, row.id,
                row.cursor, row.last_report, row.delivered, row.offerings, row.history_lost,
                row.closed_through, row.handing_back, to_unix(row.read_at), row.counted);
}

void Journal::reread_feed(const std::string& market, bool history_lost) {
  database_.run("UPDATE markets SET cursor = '', history_lost = history_lost OR ? WHERE name = ?",
                history_lost, market);
  database_.run(
      "UPDATE jobs SET unconfirmed = 1, history_lost = history_lost OR ?"
      " WHERE phase < 2 AND market = ?",
      history_lost, market);
}

void Journal::confirm(const Digest& digest) {
  database_.run("UPDATE jobs SET unconfirmed = 0 WHERE digest = ? AND unconfirmed", digest);
}

std::vector<Digest> Journal::unconfirmed(const std::string& market, std::int64_t limit) {
  return first_column(database_.query(
      "SELECT digest FROM jobs WHERE unconfirmed AND market = ? LIMIT ?", market, limit));
}

}  // namespace spillway

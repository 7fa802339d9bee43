// Finding damaged rows, and taking them out of the way.
#include <fmt/core.h>

#include <algorithm>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "daemon/journal/journal.hpp"

namespace spillway {
namespace {

constexpr std::int64_t kept_max = 1000;
constexpr std::size_t text_bytes_max = 64 * limits::kib;
constexpr std::int64_t findings_max = 100;

}  // namespace

Error Journal::note(const Damage& damage) {
  damage_.emplace(damage.job, damage.what());
  return {Reason::unavailable, fmt::format("a job's row is damaged: {}", damage.what()),
          "spillwayd sets that job aside"};
}

void Journal::set_aside(const std::string& name, Timestamp at, const std::string& what,
                        const std::string& text) {
  database_.run("REPLACE INTO set_aside (name, at, what, text) VALUES (?, ?, ?, ?)", name,
                to_unix(at), shortened(what, limits::reason_bytes), text.substr(0, text_bytes_max));
  database_.run("DELETE FROM set_aside WHERE number <= last_insert_rowid() - ?", kept_max);
}

bool Journal::was_set_aside(const std::string& name) {
  return database_.integer("SELECT 1 FROM set_aside WHERE name = ?", name).has_value();
}

std::vector<std::string> Journal::set_aside_lately(std::int64_t limit) {
  std::vector<std::string> items;
  for (auto rows =
           database_.query("SELECT at, what FROM set_aside ORDER BY number DESC LIMIT ?", limit);
       rows.next();)
    items.push_back(to_rfc3339(from_unix(rows.integer(0))) + ": " + rows.text(1));
  return items;
}

std::string Journal::raw_job(const Digest& digest) {
  return first_column(database_.query(
                          "SELECT need || char(10) || progress FROM jobs WHERE digest = ?", digest))
      .at(0);
}

void Journal::forget_job(const Digest& digest) {
  remove_request(digest);
  for (const char* removal :
       {"DELETE FROM tasks WHERE digest = ?", "DELETE FROM waits WHERE waiter = ?",
        "DELETE FROM jobs WHERE digest = ?"}) {
    database_.run(removal, digest);
  }
}

void Journal::replace_job(const Digest& digest, const Need& need, const std::string& progress) {
  database_.run(
      "UPDATE jobs SET need = ?, progress = coalesce(nullif(?, ''), progress),"
      " phase = CASE WHEN ended_at IS NULL THEN phase ELSE 2 END WHERE digest = ?",
      to_json(need), progress, digest);
}

void Journal::remove_task(const Digest& digest, TaskIndex task) {
  database_.run("DELETE FROM tasks WHERE digest = ? AND task = ?", digest, task);
}

void Journal::recount(const JobLabel& job) {
  database_.run("DELETE FROM meters WHERE digest = ?", job.digest);
  database_.run("DELETE FROM billed WHERE digest = ?", job.digest);
  auto rows = database_.query(
      "SELECT signed FROM records INDEXED BY records_by_job WHERE market = ? AND job = ? ORDER BY "
      "seq",
      job.market, job.id);
  while (rows.next()) {
    const auto record = peek_usage(rows.text(0));
    if (record && record->request == job.digest) add_to_job(*record);
  }
}

std::vector<std::string> Journal::unreadable_rows() {
  std::vector<std::string> found;
  const auto list = [&](const char* sql) {
    std::ranges::move(first_column(database_.query(sql, findings_max)), std::back_inserter(found));
  };
  list(
      "SELECT 'the file is damaged: ' || quick_check FROM pragma_quick_check WHERE quick_check <> "
      "'ok' LIMIT ?");
  list(
      "SELECT 'report ' || number || ' is damaged' FROM reports WHERE NOT "
      "json_valid(coalesce(status, 0)) LIMIT ?");
  list(
      "SELECT 'unsent report ' || id || ' is damaged' FROM drafts WHERE NOT json_valid(draft) "
      "LIMIT ?");
  list(
      "SELECT 'the offers on market ' || name || ' are damaged' FROM markets WHERE NOT "
      "json_valid(offerings) LIMIT ?");
  list(
      "SELECT 'the leases and orders are damaged' FROM controls WHERE NOT json_valid(controls) "
      "LIMIT ?");
  list(
      "SELECT 'audit entry ' || number || ' is damaged' FROM audit WHERE NOT json_valid(entry) "
      "LIMIT ?");
  return found;
}

}  // namespace spillway

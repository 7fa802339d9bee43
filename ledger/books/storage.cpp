// Bounds what one tenant can make the ledger keep.
#include <fmt/core.h>

#include "core/base/byte_sizes.hpp"
#include "core/base/text.hpp"
#include "ledger/books/store.hpp"
#include "ledger/input_limits.hpp"

namespace spillway::ledger {
namespace {

constexpr std::int64_t dropped_rows_per_sweep = 256;
// Enough for the largest request, since each job weighs at least a row.
constexpr std::int64_t evictions_max = 8192;
constexpr std::int64_t task_bytes = 256;

std::int64_t today(const Store& store) {
  return std::chrono::floor<std::chrono::days>(store.clock.now()).time_since_epoch().count();
}

void drop_request(Store& store, std::int64_t job) {
  store.database.run("UPDATE requests SET signed = '' WHERE job = ?", job);
  store.database.run("UPDATE jobs SET kept = 0 WHERE id = ?", job);
}

// Its logs can be large, so the sweeps delete them.
void evict(Store& store, std::int64_t job) {
  drop_request(store, job);
  store.database.run("UPDATE jobs SET logs_dropped = 2 WHERE id = ?", job);
}

}  // namespace

Result<void> make_room(Store& store, const std::string& tenant, std::int64_t bytes) {
  const std::int64_t limit = store.settings.tenant_bytes;
  for (std::int64_t evicted = 0; evicted < evictions_max; ++evicted) {
    if (store.database.integer("SELECT kept FROM storage WHERE tenant = ?", tenant) <=
        limit - bytes)
      return {};
    const auto oldest = store.database.integer(
        "SELECT id FROM jobs WHERE tenant = ? AND closed_at IS NOT NULL AND kept > 0 ORDER BY "
        "closed_at LIMIT 1",
        tenant);
    if (!oldest) break;
    evict(store, *oldest);
  }
  return fail(
      Reason::too_large,
      fmt::format("the scripts and logs of your open jobs would take more than {} on the ledger",
                  format_bytes(limit)),
      "wait for some to end, or send large data with --send instead of inside a script");
}

Result<void> check_free_rows(Store& store, const std::string& tenant) {
  if (!store.database.integer(
          "SELECT 1 FROM storage WHERE tenant = ? AND day = ? AND free_rows >= ?", tenant,
          today(store), limits::free_rows_per_day))
    return {};
  return fail(Reason::too_large,
              fmt::format("you have reached the day's limit of {} holds, releases and jobs that "
                          "ended without running",
                          limits::free_rows_per_day),
              "go on after midnight UTC");
}

void count_free_rows(Store& store, const std::string& tenant, std::int64_t rows) {
  store.database.run(
      "UPDATE storage SET free_rows = ?1 + CASE day WHEN ?2 THEN free_rows ELSE 0 END, day = ?2 "
      "WHERE tenant = ?3",
      rows, today(store), tenant);
}

// Nobody has paid for what stays of it.
void release_unstarted(Store& store, const JobRow& job) {
  drop_request(store, job.id);
  const auto bytes = store.database.integer(
      "SELECT length(terms) + ?2 * (SELECT count(*) FROM tasks WHERE job = ?1) FROM requests WHERE "
      "job = ?1",
      job.id, task_bytes);
  count_free_rows(store, job.tenant, 1 + bytes.value_or(0) / limits::row_bytes);
}

void drop_old_logs(Store& store) {
  sqlite::Database& database = store.database;
  for (std::int64_t budget = dropped_rows_per_sweep; budget > 0; --budget) {
    auto job = database.integer("SELECT id FROM jobs WHERE logs_dropped = 2 LIMIT 1");
    if (!job) {
      job = database.integer(
          "SELECT id FROM jobs WHERE closed_at <= ? AND logs_dropped = 0 ORDER BY closed_at LIMIT "
          "1",
          to_unix(store.clock.now() - limits::log_retention));
      if (!job) return;
      database.run(
          "UPDATE jobs SET logs_dropped = 2, kept = min(kept, ?2 + (SELECT length(signed) FROM "
          "requests WHERE job = id)) WHERE id = ?1",
          *job, limits::row_bytes);
    }
    budget -= database.run(
        "DELETE FROM log_pieces WHERE rowid IN (SELECT rowid FROM log_pieces WHERE job = ? LIMIT "
        "?)",
        *job, budget);
    if (budget == 0) return;
    database.run("DELETE FROM logs WHERE job = ?", *job);
    database.run("UPDATE jobs SET logs_dropped = 1 WHERE id = ?", *job);
  }
}

}  // namespace spillway::ledger

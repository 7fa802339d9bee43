#include "ledger/books/jobs/storage.hpp"

#include <fmt/core.h>

#include <tuple>

#include "core/base/byte_sizes.hpp"
#include "core/base/text.hpp"
#include "ledger/input_limits.hpp"

namespace spillway::ledger {
namespace {

constexpr std::int64_t dropped_rows_per_sweep = 256;
// Enough for the largest request, since each job weighs at least a row.
constexpr std::int64_t evictions_max = 8192;
constexpr std::int64_t task_bytes = 256;
constexpr std::int64_t unstarted_request_bytes_max = 64 * limits::kib;

void keep_at_most(BooksState& books, std::int64_t job, std::int64_t bytes) {
  const std::int64_t kept = books.store.integer("SELECT kept FROM jobs WHERE id = $1", job).value();
  if (kept > bytes) add_kept_bytes(books, job, bytes - kept);
}

// Returns how many it has deleted.
std::int64_t delete_log_pieces(BooksState& books, std::int64_t job, std::int64_t count_max) {
  std::vector<std::tuple<TaskIndex, std::string, std::int64_t>> keys;
  for (auto rows = books.store.query("SELECT task, stream, stop FROM log_pieces WHERE job = $1"
                                     " ORDER BY task, stream, stop LIMIT $2",
                                     job, count_max);
       rows.next();) {
    keys.emplace_back(rows.integer(0), rows.text(1), rows.integer(2));
  }
  for (const auto& [task, stream, stop] : keys) {
    books.store.run(
        "DELETE FROM log_pieces WHERE job = $1 AND task = $2 AND stream = $3 AND stop = $4", job,
        task, stream, stop);
  }
  return std::ssize(keys);
}

void drop_request(BooksState& books, std::int64_t job) {
  books.store.run("UPDATE requests SET signed = '' WHERE job = $1", job);
  keep_at_most(books, job, 0);
}

// Its logs can be large, so the sweeps delete them: `logs_dropped` is 2 until they have, and
// then 1.
void evict(BooksState& books, std::int64_t job) {
  drop_request(books, job);
  books.store.run("UPDATE jobs SET logs_dropped = 2 WHERE id = $1", job);
}

}  // namespace

void add_kept_bytes(BooksState& books, std::int64_t job, std::int64_t bytes) {
  books.store.run("UPDATE jobs SET kept = kept + $2 WHERE id = $1", job, bytes);
  books.store.run(
      "UPDATE storage SET kept = kept + $2"
      " WHERE tenant = (SELECT tenant FROM jobs WHERE id = $1)",
      job, bytes);
}

Result<void> make_room(BooksState& books, const std::string& tenant, std::int64_t bytes) {
  const std::int64_t limit = books.settings.tenant_bytes;
  for (std::int64_t evicted = 0; evicted < evictions_max; ++evicted) {
    if (books.store.integer("SELECT kept FROM storage WHERE tenant = $1", tenant) <= limit - bytes)
      return {};
    const auto oldest = books.store.integer(
        "SELECT id FROM jobs WHERE tenant = $1 AND closed_at IS NOT NULL AND kept > 0"
        " ORDER BY closed_at, id LIMIT 1",
        tenant);
    if (!oldest) break;
    evict(books, *oldest);
  }
  return fail(
      Reason::too_large,
      fmt::format("the scripts and logs of your open jobs would take more than {} on the ledger",
                  format_bytes(limit)),
      "wait for some to end, or send large data with --send instead of inside a script");
}

Result<void> check_free_rows(BooksState& books, const std::string& tenant) {
  if (!books.store.integer(
          "SELECT 1 FROM storage WHERE tenant = $1 AND day = $2 AND free_rows >= $3", tenant,
          today(books), limits::free_rows_per_day))
    return {};
  return fail(Reason::too_large,
              fmt::format("you have reached the day's limit of {} holds, releases and jobs that "
                          "ended without running",
                          limits::free_rows_per_day),
              "go on after midnight UTC");
}

void count_free_rows(BooksState& books, const std::string& tenant, std::int64_t rows) {
  books.store.run(
      "UPDATE storage SET free_rows = $1 + CASE day WHEN $2 THEN free_rows ELSE 0 END,"
      " day = $2 WHERE tenant = $3",
      rows, today(books), tenant);
}

// Nobody has paid for what stays of it. A small request does, since it may be resubmitted.
void release_unstarted(BooksState& books, const JobRow& job) {
  if (books.store.integer("SELECT length(signed) FROM requests WHERE job = $1", job.id) >
      unstarted_request_bytes_max)
    drop_request(books, job.id);
  const auto bytes = books.store.integer(
      "SELECT length(terms) + $2 * (SELECT count(*) FROM tasks WHERE job = $1) FROM requests"
      " WHERE job = $1",
      job.id, task_bytes);
  count_free_rows(books, job.tenant, 1 + bytes.value_or(0) / limits::row_bytes);
}

void drop_logs(BooksState& books, std::int64_t job) {
  books.store.run("DELETE FROM log_pieces WHERE job = $1", job);
  books.store.run("DELETE FROM logs WHERE job = $1", job);
}

void drop_old_logs(BooksState& books) {
  Store& store = books.store;
  for (std::int64_t budget = dropped_rows_per_sweep; budget > 0; --budget) {
    auto job = store.integer("SELECT id FROM jobs WHERE logs_dropped = 2 ORDER BY id LIMIT 1");
    if (!job) {
      job = store.integer(
          "SELECT id FROM jobs WHERE closed_at <= $1 AND logs_dropped = 0"
          " ORDER BY closed_at, id LIMIT 1",
          to_unix(books.clock.now() - limits::log_retention));
      if (!job) return;
      const auto request_bytes =
          store.integer("SELECT length(signed) FROM requests WHERE job = $1", *job);
      keep_at_most(books, *job, request_bytes.value_or(0) + limits::row_bytes);
      store.run("UPDATE jobs SET logs_dropped = 2 WHERE id = $1", *job);
    }
    budget -= delete_log_pieces(books, *job, budget);
    if (budget == 0) return;
    store.run("DELETE FROM logs WHERE job = $1", *job);
    store.run("UPDATE jobs SET logs_dropped = 1 WHERE id = $1", *job);
  }
}

}  // namespace spillway::ledger

#include "ledger/books/jobs/logs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ledger/books/books.hpp"
#include "ledger/books/jobs/job_rows.hpp"
#include "ledger/books/jobs/storage.hpp"
#include "ledger/books/jobs/tasks.hpp"
#include "ledger/books/sites/feed.hpp"
#include "ledger/books/sites/sites.hpp"

namespace spillway::ledger {
namespace {

// A site sends news for 30 s after each request, so a reader that stays keeps them coming.
constexpr Seconds ask_period{20};

constexpr std::int64_t offset_max = std::int64_t{1} << 62;

struct Extent {
  std::int64_t size = 0;
  bool complete = false;
  bool truncated = false;
  std::int64_t resumes_at = 0;  // What lies between `limits::log_bytes` and this is not kept.
  std::optional<Timestamp> received_at;
};

Extent extent_of(BooksState& books, std::int64_t job, TaskIndex task, Stream stream) {
  auto row = books.store.query(
      "SELECT size, complete, truncated, resumes_at, received_at FROM logs"
      " WHERE job = $1 AND task = $2 AND stream = $3",
      job, task, name_of(stream));
  if (!row.next()) return {};
  return {row.integer(0), row.integer(1) != 0, row.integer(2) != 0, row.integer(3),
          row.is_null(4) ? std::nullopt : std::optional{from_unix(row.integer(4))}};
}

// Drops the pieces past the log's start that end by `stop`.
void drop_middle(BooksState& books, std::int64_t job, const LogChunk& chunk, std::int64_t stop,
                 Extent& extent) {
  std::int64_t freed = 0;
  for (auto rows = books.store.query(
           "DELETE FROM log_pieces WHERE job = $1 AND task = $2 AND stream = $3 AND stop > $4"
           " AND stop <= $5 RETURNING stop, length(data)",
           job, chunk.task, name_of(chunk.stream), limits::log_bytes, stop);
       rows.next();) {
    extent.resumes_at = std::max(extent.resumes_at, rows.integer(0));
    freed += rows.integer(1) + limits::row_bytes;
  }
  add_kept_bytes(books, job, -freed);
}

bool logs_expired(BooksState& books, const JobRow& job) {
  return job.logs_dropped ||
         (is_final(job.status.state) && job.closed_at + limits::log_retention <= books.clock.now());
}

Result<std::int64_t> take_chunk(BooksState& books, const std::string& site, const LogChunk& chunk) {
  std::string_view data = chunk.data.data;
  if (chunk.offset < 0 || chunk.offset > offset_max || data.size() > limits::log_chunk_bytes) {
    return fail(Reason::invalid,
                fmt::format("a log chunk cannot have {} bytes at {}", data.size(), chunk.offset),
                fmt::format("send at most {} at a time", limits::log_chunk_bytes));
  }
  const std::int64_t stop = chunk.offset + std::ssize(data);
  const auto job = job_of_site(books, site, chunk.request);
  if (!job || !has_task(books, *job, chunk.task) || logs_expired(books, *job)) return stop;
  Extent extent = extent_of(books, job->id, chunk.task, chunk.stream);
  const bool may_skip = chunk.skips && extent.size >= limits::log_bytes && !data.empty();
  if (extent.complete || (chunk.offset > extent.size && !may_skip)) return extent.size;

  // No piece lies both in a log's start and past it.
  const std::int64_t size =
      chunk.offset < limits::log_bytes ? std::min(stop, limits::log_bytes) : stop;
  const std::int64_t from = std::max(chunk.offset, extent.size);
  const std::int64_t weight = size - from + limits::row_bytes;
  // A log that finds no room ends here, and the rest stays at the site.
  const bool full = size > extent.size && !make_room(books, job->tenant, weight);
  if (size > extent.size && !full) {
    // It may have had to make room itself.
    if (books.store.integer("SELECT logs_dropped FROM jobs WHERE id = $1", job->id) != 0)
      return stop;
    add_kept_bytes(books, job->id, weight);
    data = data.substr(static_cast<std::size_t>(from - chunk.offset),
                       static_cast<std::size_t>(size - from));
    if (from > extent.size) {
      drop_middle(books, job->id, chunk, from, extent);
      extent.resumes_at = from;
    } else if (size - limits::log_end_bytes > limits::log_bytes) {
      drop_middle(books, job->id, chunk, size - limits::log_end_bytes, extent);
    }
    books.store.run(
        "INSERT INTO log_pieces (job, task, stream, stop, data) VALUES ($1, $2, $3, $4, $5)",
        job->id, chunk.task, name_of(chunk.stream), size, Blob{data});
    extent.size = size;
    extent.truncated = false;
  }
  books.store.run(
      "INSERT INTO logs (job, task, stream, size, complete, truncated, resumes_at, received_at)"
      " VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (job, task, stream)"
      " DO UPDATE SET size = $4, complete = $5, truncated = $6, resumes_at = $7, received_at = $8",
      job->id, chunk.task, name_of(chunk.stream), extent.size, chunk.complete || full,
      full || extent.truncated || chunk.truncated || stop > extent.size, extent.resumes_at,
      to_unix(books.clock.now()));
  if (const auto watch = books.log_watches.find({job->id, chunk.task});
      watch != books.log_watches.end()) {
    watch->second.file_size.at(static_cast<std::size_t>(chunk.stream)) =
        chunk.at_end ? std::optional{size} : std::nullopt;
  }
  books.listener.job_changed(std::to_string(job->id));
  return extent.size;
}

// They end at `stop`, or before a gap.
std::string bytes_at(BooksState& books, std::int64_t job, const LogPlace& place,
                     std::int64_t offset, std::int64_t stop) {
  std::string bytes;
  auto pieces = books.store.query(
      "SELECT stop, data FROM log_pieces"
      " WHERE job = $1 AND task = $2 AND stream = $3 AND stop > $4 AND stop <= $5 ORDER BY stop",
      job, place.task, name_of(place.stream), offset,
      std::min(stop, std::min(offset, offset_max) + 2 * std::int64_t{limits::log_chunk_bytes}));
  while (bytes.size() < limits::log_chunk_bytes && pieces.next()) {
    const std::string piece = pieces.text(1);
    const auto wanted = static_cast<std::size_t>(pieces.integer(0) - offset) - bytes.size();
    if (wanted > piece.size()) break;
    bytes.append(piece, piece.size() - wanted);
  }
  return bytes;
}

struct Reading {
  JobRow job;
  Log log;
  std::int64_t received = 0;  // How far into the log the site has got.
};

Result<Reading> read_log(BooksState& books, const std::string& tenant, const LogPlace& place) {
  const auto job = job_seen_by(books, {.role = Role::tenant, .name = tenant}, place.job);
  if (!job) return fail(job.error());
  if (!has_task(books, *job, place.task)) {
    return fail(Reason::not_found, fmt::format("job {} has no task {}", job->id, place.task),
                "'spillway show' lists its tasks");
  }
  if (logs_expired(books, *job)) {
    return fail(Reason::not_found,
                fmt::format("the logs of job {} were dropped, as they are {} days after a job's "
                            "end, or sooner to make room for newer ones",
                            job->id, limits::log_retention / std::chrono::days{1}),
                "'spillway get' fetches them while the site keeps the job's folder");
  }
  const Status status = task_of(books, *job, place.task).status.status;
  const Extent extent = extent_of(books, job->id, place.task, place.stream);
  // A run that Slurm forgot has no start time, yet it has a log. So has a requeued task.
  const bool started = status.started_at || status.exit_code || extent.size > 0 ||
                       status.state == JobState::running ||
                       (job->started && !is_final(status.state)) ||
                       (status.state == JobState::lost && !job->closed_by_ledger);
  // The site has vanished, so nobody should wait for the rest.
  const bool cut_off = started && job->closed_by_ledger && !extent.complete;

  Log log{.size = place.with_end ? extent.size : std::min(extent.size, limits::log_bytes),
          .received_at = extent.received_at,
          .site_offline = !is_online(books, job->site)};
  if (place.with_end && place.offset >= limits::log_bytes)
    log.skipped = std::max<std::int64_t>(extent.resumes_at - place.offset, 0);
  const std::int64_t offset = place.offset + log.skipped;
  log.data = {bytes_at(books, job->id, place, offset, log.size)};
  log.more = offset + std::ssize(log.data.data) < log.size;
  log.complete = extent.complete || cut_off || (!started && is_final(status.state));
  log.fresh = log.complete || !started;
  log.truncated = extent.truncated || cut_off || log.size < extent.size;
  return Reading{*job, std::move(log), extent.size};
}

// Returns whether the site has sent all that there is since it was last asked.
bool ask_site(BooksState& books, const Reading& reading, const LogPlace& place) {
  const std::pair key{reading.job.id, place.task};
  if (const auto watch = books.log_watches.find(key);
      watch != books.log_watches.end() &&
      books.clock.ticks() - watch->second.asked_at < ask_period) {
    const auto file_size = watch->second.file_size.at(static_cast<std::size_t>(place.stream));
    return file_size && *file_size <= reading.received;
  }
  // Entries would only pile up. The reader's next look asks again.
  if (!is_online(books, reading.job.site)) return false;
  // On a full disk the read still gives what is stored.
  const auto asked = books.store.write([&]() -> Result<void> {
    add_to_feed(books, FeedKind::logs, reading.job, place.task);
    return {};
  });
  if (asked) books.log_watches[key] = {.asked_at = books.clock.ticks()};
  return false;
}

}  // namespace

Result<std::vector<std::int64_t>> Books::store_logs(const std::string& site,
                                                    const std::vector<LogChunk>& chunks) {
  heard_from(*state_, site);
  return state_->store.write([&]() -> Result<std::vector<std::int64_t>> {
    std::vector<std::int64_t> sizes;
    for (const LogChunk& chunk : chunks) {
      const auto size = take_chunk(*state_, site, chunk);
      if (!size) return fail(size.error());
      sizes.push_back(*size);
    }
    return sizes;
  });
}

Result<Log> Books::log(const std::string& tenant, const LogPlace& place) {
  if (place.offset < 0) return fail(Reason::invalid, "an offset in a log cannot be negative");
  auto reading = state_->store.read([&] { return read_log(*state_, tenant, place); });
  if (!reading) return fail(reading.error());
  if (!reading->log.fresh) reading->log.fresh = ask_site(*state_, *reading, place);
  return std::move(reading->log);
}

void forget_log_watches(BooksState& books) {
  std::erase_if(books.log_watches, [&](const auto& entry) {
    return books.clock.ticks() - entry.second.asked_at >= ask_period;
  });
}

}  // namespace spillway::ledger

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

struct Extent {
  std::int64_t size = 0;
  bool complete = false;
  bool truncated = false;
};

Extent extent_of(BooksState& books, std::int64_t job, TaskIndex task, Stream stream) {
  auto row = books.store.query(
      "SELECT size, complete, truncated FROM logs"
      " WHERE job = $1 AND task = $2 AND stream = $3",
      job, task, name_of(stream));
  if (!row.next()) return {};
  return {row.integer(0), row.integer(1) != 0, row.integer(2) != 0};
}

bool logs_expired(BooksState& books, const JobRow& job) {
  return job.logs_dropped ||
         (is_final(job.status.state) && job.closed_at + limits::log_retention <= books.clock.now());
}

Result<std::int64_t> take_chunk(BooksState& books, const std::string& site, const LogChunk& chunk) {
  std::string_view data = chunk.data.data;
  if (chunk.offset < 0 || chunk.offset > limits::log_bytes ||
      data.size() > limits::log_chunk_bytes) {
    return fail(Reason::invalid,
                fmt::format("a log chunk cannot have {} bytes at {}", data.size(), chunk.offset),
                fmt::format("send at most {} at a time, and {} of a log", limits::log_chunk_bytes,
                            limits::log_bytes));
  }
  const std::int64_t stop = chunk.offset + std::ssize(data);
  const auto job = job_of_site(books, site, chunk.request);
  if (!job || !has_task(books, *job, chunk.task) || logs_expired(books, *job)) return stop;
  Extent extent = extent_of(books, job->id, chunk.task, chunk.stream);
  if (extent.complete || chunk.offset > extent.size) return extent.size;

  const std::int64_t size = std::min(stop, limits::log_bytes);
  const std::int64_t weight = size - extent.size + limits::row_bytes;
  // A log that finds no room ends here, and the rest stays at the site.
  const bool full = size > extent.size && !make_room(books, job->tenant, weight);
  if (size > extent.size && !full) {
    // It may have had to make room itself.
    if (books.store.integer("SELECT logs_dropped FROM jobs WHERE id = $1", job->id) != 0)
      return stop;
    add_kept_bytes(books, job->id, weight);
    data = data.substr(static_cast<std::size_t>(extent.size - chunk.offset),
                       static_cast<std::size_t>(size - extent.size));
    books.store.run(
        "INSERT INTO log_pieces (job, task, stream, stop, data) VALUES ($1, $2, $3, $4, $5)",
        job->id, chunk.task, name_of(chunk.stream), size, Blob{data});
    extent.size = size;
  }
  books.store.run(
      "INSERT INTO logs (job, task, stream, size, complete, truncated)"
      " VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (job, task, stream)"
      " DO UPDATE SET size = $4, complete = $5, truncated = $6",
      job->id, chunk.task, name_of(chunk.stream), extent.size, chunk.complete || full,
      full || extent.truncated || chunk.truncated || stop > limits::log_bytes);
  if (const auto watch = books.log_watches.find({job->id, chunk.task});
      watch != books.log_watches.end()) {
    watch->second.file_size.at(static_cast<std::size_t>(chunk.stream)) =
        chunk.at_end ? std::optional{std::min(stop, limits::log_bytes)} : std::nullopt;
  }
  books.listener.job_changed(std::to_string(job->id));
  return extent.size;
}

std::string bytes_at(BooksState& books, std::int64_t job, const LogPlace& place) {
  std::string bytes;
  auto pieces = books.store.query(
      "SELECT stop, data FROM log_pieces"
      " WHERE job = $1 AND task = $2 AND stream = $3 AND stop > $4 ORDER BY stop",
      job, place.task, name_of(place.stream), place.offset);
  while (bytes.size() < limits::log_chunk_bytes && pieces.next()) {
    const std::string piece = pieces.text(1);
    const auto wanted = static_cast<std::size_t>(pieces.integer(0) - place.offset) - bytes.size();
    bytes.append(piece, piece.size() - wanted);
  }
  return bytes;
}

struct Reading {
  JobRow job;
  Log log;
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

  Log log{.data = {bytes_at(books, job->id, place)}, .size = extent.size};
  log.more = place.offset + std::ssize(log.data.data) < extent.size;
  log.complete = extent.complete || cut_off || (!started && is_final(status.state));
  log.fresh = log.complete || !started;
  log.truncated = extent.truncated || cut_off;
  return Reading{*job, std::move(log)};
}

// Returns whether the site has sent all that there is since it was last asked.
bool ask_site(BooksState& books, const Reading& reading, const LogPlace& place) {
  const std::pair key{reading.job.id, place.task};
  if (const auto watch = books.log_watches.find(key);
      watch != books.log_watches.end() &&
      books.clock.ticks() - watch->second.asked_at < ask_period) {
    const auto file_size = watch->second.file_size.at(static_cast<std::size_t>(place.stream));
    return file_size && *file_size <= reading.log.size;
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

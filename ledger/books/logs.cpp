// The copies of tasks' output that sites push, and tenants' reads of them.
#include <fmt/core.h>

#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

// A site sends news for 30 s after each request, so a reader that stays keeps them coming.
constexpr Seconds ask_period{20};

struct Extent {
  std::int64_t size = 0;
  bool complete = false;
  bool truncated = false;
};

Extent extent_of(Store& store, std::int64_t job, TaskIndex task, Stream stream) {
  auto row = store.database.query(
      "SELECT size, complete, truncated FROM logs WHERE job = ? AND task = ? AND stream = ?", job,
      task, name_of(stream));
  if (!row.next()) return {};
  return {row.integer(0), row.integer(1) != 0, row.integer(2) != 0};
}

bool logs_expired(Store& store, const JobRow& job) {
  return job.logs_dropped ||
         (is_final(job.status.state) && job.closed_at + limits::log_retention <= store.clock.now());
}

Result<std::int64_t> take_chunk(Store& store, const std::string& site, const LogChunk& chunk) {
  std::string_view data = chunk.data.data;
  if (chunk.offset < 0 || chunk.offset > limits::log_bytes ||
      data.size() > limits::log_chunk_bytes) {
    return fail(Reason::invalid,
                fmt::format("a log chunk cannot have {} bytes at {}", data.size(), chunk.offset),
                fmt::format("send at most {} at a time, and {} of a log", limits::log_chunk_bytes,
                            limits::log_bytes));
  }
  const std::int64_t stop = chunk.offset + std::ssize(data);
  const auto job = job_of_site(store, site, chunk.request);
  if (!job || !has_task(store, *job, chunk.task) || logs_expired(store, *job)) return stop;
  Extent extent = extent_of(store, job->id, chunk.task, chunk.stream);
  if (extent.complete || chunk.offset > extent.size) return extent.size;

  const std::int64_t size = std::min(stop, limits::log_bytes);
  const std::int64_t weight = size - extent.size + limits::row_bytes;
  // A log that finds no room ends here, and the rest stays at the site.
  const bool full = size > extent.size && !make_room(store, job->tenant, weight);
  if (size > extent.size && !full) {
    if (store.database.run("UPDATE jobs SET kept = kept + ? WHERE id = ? AND NOT logs_dropped",
                           weight, job->id) == 0)
      return stop;
    data = data.substr(static_cast<std::size_t>(extent.size - chunk.offset),
                       static_cast<std::size_t>(size - extent.size));
    store.database.run("INSERT INTO log_pieces VALUES (?, ?, ?, ?, ?)", job->id, chunk.task,
                       name_of(chunk.stream), size, sqlite::Blob{data});
    extent.size = size;
  }
  store.database.run("REPLACE INTO logs VALUES (?, ?, ?, ?, ?, ?)", job->id, chunk.task,
                     name_of(chunk.stream), extent.size, chunk.complete || full,
                     full || extent.truncated || chunk.truncated || stop > limits::log_bytes);
  if (const auto watch = store.log_watches.find({job->id, chunk.task});
      watch != store.log_watches.end()) {
    watch->second.file_size.at(static_cast<std::size_t>(chunk.stream)) =
        chunk.at_end ? std::optional{std::min(stop, limits::log_bytes)} : std::nullopt;
  }
  store.listener.job_changed(std::to_string(job->id));
  return extent.size;
}

std::string bytes_at(Store& store, std::int64_t job, const LogPlace& place) {
  std::string bytes;
  auto pieces = store.database.query(
      "SELECT stop, data FROM log_pieces WHERE job = ? AND task = ? AND stream = ? AND stop > ?"
      " ORDER BY stop",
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

Result<Reading> read_log(Store& store, const std::string& tenant, const LogPlace& place) {
  const auto job = job_seen_by(store, {.role = Role::tenant, .name = tenant}, place.job);
  if (!job) return fail(job.error());
  if (!has_task(store, *job, place.task)) {
    return fail(Reason::not_found, fmt::format("job {} has no task {}", job->id, place.task),
                "'spillway show' lists its tasks");
  }
  if (logs_expired(store, *job)) {
    return fail(Reason::not_found,
                fmt::format("the logs of job {} were dropped, as they are {} days after a job's "
                            "end, or sooner to make room for newer ones",
                            job->id, limits::log_retention / std::chrono::days{1}),
                "'spillway get' fetches them while the site keeps the job's folder");
  }
  const Status status = task_of(store, *job, place.task).status.status;
  const Extent extent = extent_of(store, job->id, place.task, place.stream);
  // A run that Slurm forgot has no start time, yet it has a log.
  const bool started = status.started_at || status.exit_code || extent.size > 0 ||
                       status.state == JobState::running ||
                       (status.state == JobState::lost && !job->closed_by_ledger);
  // The site has vanished, so nobody should wait for the rest.
  const bool cut_off = started && job->closed_by_ledger && !extent.complete;

  Log log{.data = {bytes_at(store, job->id, place)}, .size = extent.size};
  log.more = place.offset + std::ssize(log.data.data) < extent.size;
  log.complete = extent.complete || cut_off || (!started && is_final(status.state));
  log.fresh = log.complete || !started;
  log.truncated = extent.truncated || cut_off;
  return Reading{*job, std::move(log)};
}

// Returns whether the site has sent all that there is since it was last asked.
bool ask_site(Store& store, const Reading& reading, const LogPlace& place) {
  const std::pair key{reading.job.id, place.task};
  if (const auto watch = store.log_watches.find(key);
      watch != store.log_watches.end() &&
      store.clock.ticks() - watch->second.asked_at < ask_period) {
    const auto file_size = watch->second.file_size.at(static_cast<std::size_t>(place.stream));
    return file_size && *file_size <= reading.log.size;
  }
  // Entries would only pile up. The reader's next look asks again.
  if (!is_online(store, reading.job.site)) return false;
  // On a full disk the read still gives what is stored.
  const auto asked = store.database.write([&]() -> Result<void> {
    add_to_feed(store, FeedKind::logs, reading.job, place.task);
    return {};
  });
  if (asked) store.log_watches[key] = {.asked_at = store.clock.ticks()};
  return false;
}

}  // namespace

Result<std::vector<std::int64_t>> Books::store_logs(const std::string& site,
                                                    const std::vector<LogChunk>& chunks) {
  heard_from(*store_, site);
  return store_->database.write([&]() -> Result<std::vector<std::int64_t>> {
    std::vector<std::int64_t> sizes;
    for (const LogChunk& chunk : chunks) {
      const auto size = take_chunk(*store_, site, chunk);
      if (!size) return fail(size.error());
      sizes.push_back(*size);
    }
    return sizes;
  });
}

Result<Log> Books::log(const std::string& tenant, const LogPlace& place) {
  if (place.offset < 0) return fail(Reason::invalid, "an offset in a log cannot be negative");
  auto reading = store_->database.read([&] { return read_log(*store_, tenant, place); });
  if (!reading) return fail(reading.error());
  if (!reading->log.fresh) reading->log.fresh = ask_site(*store_, *reading, place);
  return std::move(reading->log);
}

void forget_log_watches(Store& store) {
  std::erase_if(store.log_watches, [&](const auto& entry) {
    return store.clock.ticks() - entry.second.asked_at >= ask_period;
  });
}

}  // namespace spillway::ledger

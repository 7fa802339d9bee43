// A job's changes of state, and the endings that the ledger decides itself.
#include <fmt/core.h>

#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

constexpr std::size_t closings_per_sweep = 256;
constexpr const char* orphan_reason =
    "its workflow's head was cancelled or failed, before the site fetched it";
constexpr Millis silence_save_period = Seconds{60};

// The site may have it if the feed has reached it. After a restore it may have it even so.
bool may_be_at_site(Store& store, const JobRow& job) {
  return job.id <= store.sites.at(job.site).handed_through ||
         job.status.state != JobState::posted || job.paid;
}

Millis running_time(const Store& store) { return store.clock.ticks() + store.running_less_ticks; }

void save_running_time(Store& store, Millis unless_within) {
  store.database.run("UPDATE ledger SET running_ms = ?1 WHERE running_ms <= ?1 - ?2",
                     running_time(store).count(), unless_within.count());
}

void mark_overdue(Store& store, JobRow& job) {
  job.overdue_since = running_time(store);
  save_running_time(store, {});
  save(store, job);
}

void set_status(Store& store, JobRow& job, Status status, Timestamp at) {
  if (status.state != job.status.state || status.reason != job.status.reason) {
    add_event(store, job.id, {at, status.state, status.reason});
  }
  job.status = std::move(status);
  job.started |= job.status.started_at || job.status.state == JobState::running;
  if (job.started && !job.cancel_requested) job.overdue_since.reset();
  if (is_final(job.status.state)) {
    book(store, {Purpose::release, account(Kind::held, job.tenant),
                 account(Kind::available, job.tenant), std::exchange(job.held, {}), job.id});
    job.paid = job.paid.value_or(Money{});
    job.closed_at = store.clock.now();
    job.uncovered = {};
    if (!job.started && job.status.state != JobState::lost) release_unstarted(store, job);
  }
  save(store, job);
}

void close_by_ledger(Store& store, JobRow& job, JobState state, std::string reason) {
  const Timestamp now = store.clock.now();
  Status status = job.status;
  status.state = state;
  status.reason = std::move(reason);
  status.ended_at = now;
  status.slurm_says.clear();
  job.closed_by_ledger = true;
  set_status(store, job, std::move(status), now);
  add_to_feed(store, FeedKind::closed, job);
}

Millis save_period(const Store& store) {
  return std::min(silence_save_period, Millis{store.settings.site_timeout} / 10);
}

// So that the count goes on after a restart. A site that keeps calling costs no write.
void save_silence(Store& store, const std::string& site, Millis silence) {
  const Millis timeout = store.settings.site_timeout;
  const Millis period = save_period(store);
  store.database.run(
      "UPDATE sites SET silent_ms = ?1 WHERE name = ?2 AND abs(silent_ms - ?1) >= ?3",
      std::min(silence, timeout + period + postponement_max).count(), site, period.count());
}

std::vector<std::int64_t> ids_in(sqlite::Rows rows, std::size_t count_max) {
  std::vector<std::int64_t> ids;
  while (ids.size() < count_max && rows.next()) ids.push_back(rows.integer(0));
  return ids;
}

std::vector<Maintenance> maintenance_of(Store& store, const std::string& site) {
  auto rows = store.database.query("SELECT offering FROM offerings WHERE site = ?", site);
  return rows.next() ? stored<Offering>(rows.text(0)).maintenance : std::vector<Maintenance>{};
}

// Whether the ledger has waited for the site for too long. Its maintenance does not count.
bool is_timed_out(Store& store, const std::string& site, Millis silence) {
  const Seconds timeout = std::chrono::floor<Seconds>(store.settings.site_timeout);
  const Timestamp heard = store.clock.now() - std::chrono::floor<Seconds>(silence);
  return silence >= store.settings.site_timeout &&
         postponed(heard + timeout, heard, maintenance_of(store, site)) <= store.clock.now();
}

void ask_to_end(Store& store, JobRow& job, FeedKind kind, const char* reason_if_unfetched) {
  job.cancel_requested = true;
  if (!may_be_at_site(store, job))
    return close_by_ledger(store, job, JobState::cancelled, reason_if_unfetched);
  mark_overdue(store, job);
  add_to_feed(store, kind, job);
}

void cancel_children(Store& store, const JobRow& head) {
  const char* children =
      "SELECT id FROM jobs WHERE parent = ? AND closed_at IS NULL AND NOT cancel_requested";
  for (const std::int64_t id :
       ids_in(store.database.query(children, head.id), limits::open_children)) {
    JobRow child = *job_numbered(store, id);
    ask_to_end(store, child, FeedKind::orphaned, orphan_reason);
  }
}

void close_jobs_of_vanished(Store& store, const std::string& site, std::vector<Closed>& closed) {
  const std::string silence = fmt::format("site '{}' has not called the ledger for {}", site,
                                          format_duration(store.settings.site_timeout));
  const char* open_jobs =
      "SELECT id FROM jobs INDEXED BY open_jobs WHERE site = ? AND closed_at IS NULL";
  for (const std::int64_t id :
       ids_in(store.database.query(open_jobs, site), closings_per_sweep - closed.size())) {
    JobRow job = *job_numbered(store, id);

    const bool lost = may_be_at_site(store, job);
    close_by_ledger(store, job, lost ? JobState::lost : JobState::cancelled,
                    silence + (lost ? ", so the job's end is unknown" : ", and never got the job"));
    closed.push_back({std::to_string(id), job.status});
  }
}

void note_expiries(Store& store, const std::string& site, std::vector<Closed>& closed) {
  const char* expired =
      "SELECT id FROM jobs INDEXED BY open_jobs WHERE site = ? AND closed_at IS NULL"
      " AND expires_at <= ? AND NOT started AND overdue_since IS NULL";
  const Timestamp now = store.clock.now();
  const auto ids =
      ids_in(store.database.query(expired, site, to_unix(now)), closings_per_sweep - closed.size());
  const auto windows = ids.empty() ? std::vector<Maintenance>{} : maintenance_of(store, site);
  for (const std::int64_t id : ids) {
    JobRow job = *job_numbered(store, id);
    if (now < postponed(job.expires_at, terms_of(store, id).posted_at, windows)) continue;
    if (may_be_at_site(store, job)) {
      mark_overdue(store, job);
      continue;
    }
    close_by_ledger(store, job, JobState::cancelled,
                    fmt::format("the request expired before site '{}' fetched it", site));
    closed.push_back({std::to_string(id), job.status});
  }
}

// A daemon can go on calling while its Slurm is dead, and then confirms no end.
void close_overdue(Store& store, const std::string& site, std::vector<Closed>& closed) {
  const char* overdue =
      "SELECT id FROM jobs WHERE site = ? AND closed_at IS NULL AND overdue_since IS NOT NULL "
      "ORDER BY overdue_since";
  while (closed.size() < closings_per_sweep) {
    const auto id = store.database.integer(overdue, site);
    if (!id) return;
    save_running_time(store, save_period(store));
    JobRow job = *job_numbered(store, *id);
    if (!is_timed_out(store, site, running_time(store) - *job.overdue_since)) return;
    close_by_ledger(
        store, job, JobState::lost,
        fmt::format("site '{}' did not confirm its {} within {}, so the job's end is unknown", site,
                    job.cancel_requested ? "cancel" : "expiry",
                    format_duration(store.settings.site_timeout)));
    closed.push_back({std::to_string(*id), job.status});
  }
}

}  // namespace

void add_event(Store& store, std::int64_t job, const Event& event) {
  const std::int64_t number =
      store.database.integer("SELECT max(number) FROM events WHERE job = ?", job).value_or(0) + 1;
  store.database.run("INSERT INTO events VALUES (?, ?, ?)", job, number, to_json(event));
  if (const std::int64_t oldest = number - limits::timeline_last_events;
      oldest > limits::timeline_first_events) {
    store.database.run("DELETE FROM events WHERE job = ? AND number = ?", job, oldest);
  }
}

void change_status(Store& store, JobRow& job, Status status, Timestamp at) {
  set_status(store, job, std::move(status), at);
  if (is_final(job.status.state) && job.status.state != JobState::completed)
    cancel_children(store, job);
}

Result<Job> Books::cancel(const std::string& tenant, const std::string& id) {
  Store& store = *store_;
  return store.database.write([&]() -> Result<Job> {
    auto job = job_seen_by(store, {.role = Role::tenant, .name = tenant}, id);
    if (!job) return fail(job.error());
    if (is_final(job->status.state) || job->cancel_requested) return document_of(store, *job);
    ask_to_end(store, *job, FeedKind::cancel, "cancelled by the tenant before the site fetched it");
    cancel_children(store, *job);
    return document_of(store, *job);
  });
}

Result<Job> Books::set_hold(const std::string& tenant, const std::string& id, bool on_hold) {
  Store& store = *store_;
  return store.database.write([&]() -> Result<Job> {
    auto job = job_seen_by(store, {.role = Role::tenant, .name = tenant}, id);
    if (!job) return fail(job.error());
    const JobState state = job->status.state;
    if (is_final(state) || (on_hold && job->status.started_at && !job->is_array)) {
      return fail(Reason::conflict, fmt::format("job {} is already {}", id, name_of(state)),
                  "only a job that has not started can be held or released");
    }
    if (std::exchange(job->on_hold, on_hold) != on_hold) {
      if (auto allowed = check_free_rows(store, tenant); !allowed && on_hold)
        return fail(allowed.error());
      count_free_rows(store, tenant, 1);
      save(store, *job);
      add_to_feed(store, FeedKind::hold, *job);
    }
    return document_of(store, *job);
  });
}

Result<std::vector<Closed>> Books::sweep() {
  Store& store = *store_;
  return store.database.write([&]() -> Result<std::vector<Closed>> {
    std::vector<Closed> closed;
    for (const auto& entry : store.sites) {
      const std::string& site = entry.first;
      const Millis silence = silence_of(store, site);
      save_silence(store, site, silence);
      if (is_timed_out(store, site, silence)) {
        close_jobs_of_vanished(store, site, closed);
      } else {
        note_expiries(store, site, closed);
        close_overdue(store, site, closed);
      }
    }
    collect_arrears(store);
    forget_log_watches(store);
    drop_old_logs(store);
    prune_feeds(store);
    return closed;
  });
}

}  // namespace spillway::ledger

#include "ledger/books/jobs/lifecycle.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ledger/books/admin/audit.hpp"
#include "ledger/books/admin/oversight.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/jobs/logs.hpp"
#include "ledger/books/jobs/moves.hpp"
#include "ledger/books/jobs/storage.hpp"
#include "ledger/books/mail/job_mail.hpp"
#include "ledger/books/money/accounts.hpp"
#include "ledger/books/money/arrears.hpp"
#include "ledger/books/sites/feed.hpp"
#include "ledger/books/sites/sites.hpp"

namespace spillway::ledger {
namespace {

constexpr std::int64_t closings_per_sweep = 256;
constexpr Millis silence_save_period = Seconds{60};

Millis running_time(const BooksState& books) {
  return books.clock.ticks() + books.running_less_ticks;
}

void save_running_time(BooksState& books, Millis unless_within) {
  const Millis now = running_time(books);
  books.store.run("UPDATE ledger SET running_ms = $1 WHERE running_ms <= $2", now.count(),
                  (now - unless_within).count());
}

void mark_overdue(BooksState& books, JobRow& job) {
  job.overdue_since = running_time(books);
  save_running_time(books, {});
  save(books, job);
}

// An array's counts change all the time, and are no events.
void note_change(BooksState& books, const JobRow& job, const Status& status, Timestamp at) {
  const bool is_count = status.reason_code == ReasonCode::tasks_running;
  const bool is_same = is_count ? job.status.reason_code == status.reason_code
                                : status.explanation() == job.status.explanation();
  if (status.state == job.status.state && is_same) return;
  add_event(
      books, job.id,
      {at, status.state, is_count ? "its tasks are running" : status.reason, status.reason_code});
}

void set_status(BooksState& books, JobRow& job, Status status, Timestamp at) {
  note_change(books, job, status, at);
  job.status = std::move(status);
  job.started |= job.status.started_at || job.status.state == JobState::running;
  if (job.started && !job.cancel_requested) job.overdue_since.reset();
  if (is_final(job.status.state)) {
    book(books, {Purpose::release, account(Kind::held, job.tenant),
                 account(Kind::available, job.tenant), std::exchange(job.held, {}), job.id});
    job.paid = job.paid.value_or(Money{});
    job.closed_at = books.clock.now();
    job.uncovered = {};
    drop_moves(books, job.id);
    if (!job.started && job.status.state != JobState::lost) release_unstarted(books, job);
  }
  save(books, job);
  mail_news_of(books, job);
}

void close_by_ledger(BooksState& books, JobRow& job, JobState state, Explanation why) {
  const Timestamp now = books.clock.now();
  Status status = job.status;
  status.state = state;
  status.explain(std::move(why));
  status.ended_at = now;
  status.slurm_says.clear();
  status.waiting_tasks.reset();
  job.closed_by_ledger = true;
  set_status(books, job, std::move(status), now);
  add_to_feed(books, FeedKind::closed, job);
}

Millis save_period(const BooksState& books) {
  return std::min(silence_save_period, Millis{books.settings.site_timeout} / 10);
}

// So that the count goes on after a restart. A site that keeps calling costs no write.
void save_silence(BooksState& books, const std::string& site, Millis silence) {
  const Millis timeout = books.settings.site_timeout;
  const Millis period = save_period(books);
  silence = std::min(silence, timeout + period + postponement_max);
  std::optional<Millis>& saved = books.sites.at(site).saved_silence;
  if (saved && std::chrono::abs(silence - *saved) < period) return;
  saved = silence < period ? Millis{} : silence;
  books.store.run("UPDATE sites SET silent_ms = $1 WHERE name = $2 AND silent_ms <> $1",
                  saved->count(), site);
}

std::vector<Maintenance> maintenance_of(BooksState& books, const std::string& site) {
  auto rows = books.store.query("SELECT offering FROM offerings WHERE site = $1", site);
  return rows.next() ? stored<Offering>(rows.text(0)).maintenance : std::vector<Maintenance>{};
}

// Whether the ledger has waited for the site for too long. Its maintenance does not count.
bool is_timed_out(BooksState& books, const std::string& site, Millis silence) {
  const Seconds timeout = std::chrono::floor<Seconds>(books.settings.site_timeout);
  const Timestamp heard = books.clock.now() - std::chrono::floor<Seconds>(silence);
  return silence >= books.settings.site_timeout &&
         postponed(heard + timeout, heard, maintenance_of(books, site)) <= books.clock.now();
}

void ask_to_end(BooksState& books, JobRow& job, FeedKind kind, const Explanation& if_unfetched) {
  job.cancel_requested = true;
  if (!may_be_at_site(books, job))
    return close_by_ledger(books, job, JobState::cancelled, if_unfetched);
  mark_overdue(books, job);
  add_to_feed(books, kind, job);
}

void cancel_children(BooksState& books, const JobRow& head) {
  constexpr Sql children =
      "SELECT id FROM jobs WHERE parent = $1 AND closed_at IS NULL AND cancel_requested = 0"
      " ORDER BY id LIMIT $2";
  for (const std::int64_t id :
       numbers_in(books.store.query(children, head.id, limits::open_children))) {
    JobRow child = *job_numbered(books, id);
    ask_to_end(books, child, FeedKind::orphaned,
               {ReasonCode::head_ended,
                "its workflow's head was cancelled or failed, before the site fetched it"});
  }
}

void close_jobs_of_vanished(BooksState& books, const std::string& site,
                            std::vector<Closed>& closed) {
  const std::string silence = fmt::format("site '{}' has not called the ledger for {}", site,
                                          format_duration(books.settings.site_timeout));
  constexpr Sql open_jobs =
      "SELECT id FROM jobs WHERE site = $1 AND closed_at IS NULL"
      " ORDER BY expires_at, id LIMIT $2";
  for (const std::int64_t id :
       numbers_in(books.store.query(open_jobs, site, closings_per_sweep - std::ssize(closed)))) {
    JobRow job = *job_numbered(books, id);

    const bool lost = may_be_at_site(books, job);
    close_by_ledger(books, job, lost ? JobState::lost : JobState::cancelled,
                    {ReasonCode::site_timeout, silence + (lost ? ", so the job's end is unknown"
                                                               : ", and never got the job")});
    closed.push_back({std::to_string(id), job.status});
  }
}

// In one statement, since a market can have a thousand sites.
std::vector<std::string> sites_with_late_jobs(BooksState& books) {
  return first_column(books.store.query(
      "SELECT name FROM sites WHERE (SELECT min(expires_at) FROM jobs WHERE site = sites.name"
      " AND closed_at IS NULL) <= $1 OR (SELECT min(overdue_since) FROM jobs WHERE site = "
      "sites.name"
      " AND closed_at IS NULL AND overdue_since IS NOT NULL) IS NOT NULL ORDER BY name",
      to_unix(books.clock.now())));
}

void note_expiries(BooksState& books, const std::string& site, std::vector<Closed>& closed) {
  constexpr Sql expired =
      "SELECT id FROM jobs"
      " WHERE site = $1 AND closed_at IS NULL AND expires_at <= $2 AND started = 0"
      " AND overdue_since IS NULL ORDER BY expires_at, id LIMIT $3";
  const Timestamp now = books.clock.now();
  const auto ids = numbers_in(
      books.store.query(expired, site, to_unix(now), closings_per_sweep - std::ssize(closed)));
  const auto windows = ids.empty() ? std::vector<Maintenance>{} : maintenance_of(books, site);
  for (const std::int64_t id : ids) {
    JobRow job = *job_numbered(books, id);
    if (now < postponed(job.expires_at, terms_of(books, id).posted_at, windows)) continue;
    if (may_be_at_site(books, job)) {
      mark_overdue(books, job);
      continue;
    }
    close_by_ledger(books, job, JobState::cancelled,
                    {ReasonCode::expired,
                     fmt::format("the request expired before site '{}' fetched it", site)});
    closed.push_back({std::to_string(id), job.status});
  }
}

// A daemon can go on calling while its Slurm is dead, and then confirms no end.
void close_overdue(BooksState& books, const std::string& site, std::vector<Closed>& closed) {
  constexpr Sql overdue =
      "SELECT id FROM jobs"
      " WHERE site = $1 AND closed_at IS NULL AND overdue_since IS NOT NULL"
      " ORDER BY overdue_since, id LIMIT 1";
  while (std::ssize(closed) < closings_per_sweep) {
    const auto id = books.store.integer(overdue, site);
    if (!id) return;
    save_running_time(books, save_period(books));
    JobRow job = *job_numbered(books, *id);
    if (!is_timed_out(books, site, running_time(books) - *job.overdue_since)) return;
    close_by_ledger(
        books, job, JobState::lost,
        {ReasonCode::site_timeout,
         fmt::format("site '{}' did not confirm its {} within {}, so the job's end is unknown",
                     site, job.cancel_requested ? "cancel" : "expiry",
                     format_duration(books.settings.site_timeout))});
    closed.push_back({std::to_string(*id), job.status});
  }
}

}  // namespace

// The site may have it if the feed has reached it. After a restore it may have it even so.
bool may_be_at_site(BooksState& books, const JobRow& job) {
  return job.id <= books.sites.at(job.site).handed_through ||
         job.status.state != JobState::posted || job.paid;
}

void add_event(BooksState& books, std::int64_t job, const Event& event) {
  const std::int64_t number =
      books.store.integer("SELECT max(number) FROM events WHERE job = $1", job).value_or(0) + 1;
  books.store.run("INSERT INTO events (job, number, event) VALUES ($1, $2, $3)", job, number,
                  to_json(event));
  if (const std::int64_t oldest = number - limits::timeline_last_events;
      oldest > limits::timeline_first_events) {
    books.store.run("DELETE FROM events WHERE job = $1 AND number = $2", job, oldest);
  }
}

void change_status(BooksState& books, JobRow& job, Status status, Timestamp at) {
  set_status(books, job, std::move(status), at);
  if (is_final(job.status.state) && job.status.state != JobState::completed)
    cancel_children(books, job);
}

Result<Job> Books::cancel(const std::string& tenant, const std::string& id) {
  BooksState& books = *state_;
  return books.store.write([&]() -> Result<Job> {
    auto job = job_seen_by(books, {.role = Role::tenant, .name = tenant}, id);
    if (!job) return fail(job.error());
    if (is_final(job->status.state) || job->cancel_requested) return document_of(books, *job);
    ask_to_end(
        books, *job, FeedKind::cancel,
        {ReasonCode::cancelled_by_tenant, "cancelled by the tenant before the site fetched it"});
    cancel_children(books, *job);
    return document_of(books, *job);
  });
}

Result<Job> Books::set_hold(const std::string& tenant, const std::string& id, bool on_hold) {
  BooksState& books = *state_;
  return books.store.write([&]() -> Result<Job> {
    auto job = job_seen_by(books, {.role = Role::tenant, .name = tenant}, id);
    if (!job) return fail(job.error());
    const JobState state = job->status.state;
    if (is_final(state) || (on_hold && job->status.started_at && !job->is_array)) {
      return fail(Reason::conflict, fmt::format("job {} is already {}", id, name_of(state)),
                  "only a job that has not started can be held or released");
    }
    if (std::exchange(job->on_hold, on_hold) != on_hold) {
      if (auto allowed = check_free_rows(books, tenant); !allowed && on_hold)
        return fail(allowed.error());
      count_free_rows(books, tenant, 1);
      save(books, *job);
      add_to_feed(books, FeedKind::hold, *job);
    }
    return document_of(books, *job);
  });
}

Result<Job> Books::close_job(const std::string& id, const std::string& reason) {
  BooksState& books = *state_;
  const auto why = reason_in(reason);
  if (!why) return fail(why.error());
  const Explanation closure{ReasonCode::closed_by_market, "the market's admin closed it: " + *why};
  return books.store.write([&]() -> Result<Job> {
    auto job = job_seen_by(books, {.role = Role::admin}, id);
    if (!job) return fail(job.error());
    if (job->status.explanation() == closure) return document_of(books, *job);
    if (is_final(job->status.state)) {
      return fail(Reason::conflict,
                  fmt::format("job {} is already {}", id, name_of(job->status.state)),
                  "'spillway ledger transfer' settles a dispute about its cost");
    }
    close_by_ledger(books, *job, may_be_at_site(books, *job) ? JobState::lost : JobState::cancelled,
                    closure);
    cancel_children(books, *job);
    note_act(books, "close-job", id, *why);
    return document_of(books, *job);
  });
}

Result<std::vector<Closed>> Books::sweep() {
  BooksState& books = *state_;
  auto swept = books.store.write([&]() -> Result<std::vector<Closed>> {
    std::vector<Closed> closed;
    move_due_jobs(books);
    const std::vector<std::string> with_late_jobs = sites_with_late_jobs(books);
    for (const auto& entry : books.sites) {
      const std::string& site = entry.first;
      const Millis silence = silence_of(books, site);
      save_silence(books, site, silence);
      if (is_timed_out(books, site, silence)) {
        close_jobs_of_vanished(books, site, closed);
      } else if (std::ranges::binary_search(with_late_jobs, site)) {
        note_expiries(books, site, closed);
        close_overdue(books, site, closed);
      }
    }
    collect_arrears(books);
    forget_log_watches(books);
    drop_old_logs(books);
    prune_feeds(books);
    save_contacts(books);
    return closed;
  });
  if (!swept) doubt_saved_silences(books);
  return swept;
}

}  // namespace spillway::ledger

#include "ledger/books/jobs/moves.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/crypto/jws.hpp"
#include "core/request/quote.hpp"
#include "ledger/books/jobs/lifecycle.hpp"
#include "ledger/books/jobs/storage.hpp"
#include "ledger/books/parties/keys.hpp"
#include "ledger/books/parties/parties.hpp"
#include "ledger/books/sites/feed.hpp"
#include "ledger/books/sites/sites.hpp"

namespace spillway::ledger {
namespace {

constexpr std::int64_t jobs_per_sweep = 64;
constexpr Seconds retry_pause{15};  // While no site would take it.

struct NextSite {
  std::string text;
  JobRequest request;
};

std::vector<NextSite> next_sites_of(BooksState& books, std::int64_t job) {
  std::vector<NextSite> sites;
  for (std::string& text : first_column(
           books.store.query("SELECT signed FROM moves WHERE job = $1 ORDER BY number", job))) {
    JobRequest request = peek_request(text).value();
    sites.push_back({std::move(text), std::move(request)});
  }
  return sites;
}

bool has_moves(BooksState& books, std::int64_t job) {
  return books.store.integer("SELECT min(number) FROM moves WHERE job = $1", job).has_value();
}

std::optional<std::int64_t> move_time_of(BooksState& books, std::int64_t job) {
  return books.store.integer("SELECT moves_at FROM jobs WHERE id = $1", job);
}

void set_move_time(BooksState& books, std::int64_t job, std::optional<Timestamp> at) {
  books.store.run("UPDATE jobs SET moves_at = $2 WHERE id = $1", job,
                  at ? std::optional{to_unix(*at)} : std::nullopt);
}

Timestamp due_after(const JobRequest& request, Timestamp now) {
  return std::max(now, request.spec.conditions.begin.value_or(now)) + request.move->after;
}

void drop_moves_through(BooksState& books, std::int64_t job, std::int64_t number) {
  std::int64_t bytes = 0;
  for (auto rows = books.store.query(
           "DELETE FROM moves WHERE job = $1 AND number <= $2 RETURNING length(signed)", job,
           number);
       rows.next();) {
    bytes += rows.integer(0) + limits::row_bytes;
  }
  if (bytes > 0) add_kept_bytes(books, job, -bytes);
}

bool would_take(BooksState& books, const JobRow& job, const NextSite& next) {
  const JobRequest& request = next.request;
  const auto offering = offering_of(books, request.site);
  if (!offering || (*offering)->draining || !trouble_at(books, request.site).empty() ||
      request.expires_at <= books.clock.now())
    return false;
  // A site takes nothing new from a key that has been handed over.
  const Lineage keys = keys_of(books, job.tenant);
  const auto signer = request.grants.empty()
                          ? claimed_signer(Signed::request, next.text)
                          : claimed_signer(Signed::grant, request.grants.front());
  return signer == keys.back() && serves(**offering, keys) &&
         check_terms(request, offered_to(**offering, keys));
}

std::optional<NextSite> first_taker(BooksState& books, const JobRow& job) {
  for (NextSite& next : next_sites_of(books, job.id)) {
    if (would_take(books, job, next)) return std::move(next);
  }
  return std::nullopt;
}

void offer_to_site(BooksState& books, const JobRow& job) {
  add_to_feed(books, FeedKind::request, job);
  // Only this entry dates a cancel, from which the site gives the charge back.
  if (job.cancel_requested) add_to_feed(books, FeedKind::cancel, job);
  constexpr Sql cancelled =
      "SELECT task FROM tasks WHERE job = $1 AND cancel_requested = 1 ORDER BY task";
  for (const TaskIndex task : numbers_in(books.store.query(cancelled, job.id)))
    add_to_feed(books, FeedKind::cancel_task, job, task);
}

void move_to(BooksState& books, JobRow& job, const NextSite& next, std::string_view why) {
  const JobRequest& request = next.request;
  if (may_be_at_site(books, job)) add_to_feed(books, FeedKind::closed, job);
  const std::string last_site = std::exchange(job.site, request.site);
  job.request = digest_of(next.text);
  job.expires_at = request.expires_at;
  job.started = false;
  if (!job.cancel_requested) job.overdue_since.reset();
  books.store.run("UPDATE jobs SET site = $2, request = $3, expires_at = $4 WHERE id = $1", job.id,
                  job.site, job.request, to_unix(job.expires_at));
  add_kept_bytes(books, job.id,
                 std::ssize(next.text) - std::ssize(signed_request_of(books, job.id)));
  const Terms earlier = terms_of(books, job.id);
  books.store.run("UPDATE requests SET terms = $2, signed = $3 WHERE job = $1", job.id,
                  to_json(terms_in(request, earlier.posted_at, earlier.labels)), next.text);
  books.store.run(
      "UPDATE tasks SET status = NULL, state = NULL, is_final = 0 WHERE job = $1 AND "
      "cancel_requested = 0",
      job.id);
  drop_logs(books, job.id);
  drop_moves_through(books, job.id, request.move->number);
  set_move_time(books, job.id,
                has_moves(books, job.id) ? std::optional{due_after(request, books.clock.now())}
                                         : std::nullopt);
  change_status(
      books, job,
      status_with(JobState::posted,
                  {ReasonCode::moving, fmt::format("it has moved to site '{}' from '{}', which {}",
                                                   job.site, last_site, why)}),
      books.clock.now());
  offer_to_site(books, job);
}

void move_or_ask(BooksState& books, JobRow& job) {
  if (job.started || job.cancel_requested) return drop_moves(books, job.id);
  const auto next =
      job.on_hold || is_withheld(books, job.id) ? std::nullopt : first_taker(books, job);
  if (!next) return set_move_time(books, job.id, books.clock.now() + retry_pause);
  if (!may_be_at_site(books, job)) return move_to(books, job, *next, "had not fetched it");
  set_move_time(books, job.id, std::nullopt);
  add_to_feed(books, FeedKind::withdraw, job);
  add_event(books, job.id,
            {books.clock.now(), job.status.state,
             fmt::format("it moves once site '{}' confirms that it has not started", job.site),
             ReasonCode::moving});
}

void clear_doubts(BooksState& books, const std::string& site) {
  constexpr Sql doubted =
      "SELECT job FROM moves WHERE site = $1 AND doubted = 1 ORDER BY job LIMIT $2";
  for (const std::int64_t id : numbers_in(books.store.query(doubted, site, jobs_per_sweep))) {
    books.store.run("UPDATE moves SET doubted = 0 WHERE job = $1 AND site = $2", id, site);
    const JobRow job = *job_numbered(books, id);
    if (is_withheld(books, id)) continue;
    offer_to_site(books, job);
    if (!job.started && !move_time_of(books, id)) add_to_feed(books, FeedKind::withdraw, job);
  }
}

}  // namespace

Result<void> check_moves(const OpenedPosting& posting) {
  const JobRequest& first = *posting.first.request;
  std::set sites{first.site};
  Move expected{first.move.value_or(Move{}).after};
  bool is_sound = first.move ? first.move == expected : posting.moves.empty();
  expected.first = posting.first.digest;
  for (const OpenedRequest& opened : posting.moves) {
    if (!opened.request) return fail(as_bad_document("a move", opened.request.error()));
    const JobRequest& next = *opened.request;
    const auto shared = [](const JobRequest& of) {
      return std::tie(of.ledger, of.tenant, of.request_id, of.intent, of.ceiling, of.grants,
                      of.spec.name, of.spec.project, of.spec.array);
    };
    ++expected.number;
    is_sound &=
        next.move == expected && shared(next) == shared(first) && sites.insert(next.site).second;
  }
  if (is_sound) return {};
  return fail(Reason::invalid, "the moves are not the same job, numbered, for other sites",
              "post it with 'spillway submit --move-after TIME'");
}

void add_moves(BooksState& books, std::int64_t job, const OpenedPosting& posting) {
  const Timestamp due = due_after(*posting.first.request, books.clock.now());
  for (const OpenedRequest& next : posting.moves) {
    books.store.run(
        "INSERT INTO moves (job, number, site, not_before, signed) VALUES ($1, $2, $3, $4, $5)",
        job, next.request->move->number, next.request->site, to_unix(due), next.text);
    add_kept_bytes(books, job, weight_of_request(next.text));
  }
  set_move_time(books, job, due);
}

void add_moves_to(BooksState& books, const JobRow& job, Job& document) {
  document.next_sites = first_column(
      books.store.query("SELECT site FROM moves WHERE job = $1 ORDER BY number", job.id));
  if (const auto at = move_time_of(books, job.id)) document.moves_at = from_unix(*at);
}

void drop_moves(BooksState& books, std::int64_t job) {
  if (!has_moves(books, job)) return;
  // A site that has lost its journal may have had to go without it.
  if (const JobRow row = *job_numbered(books, job); row.started && is_withheld(books, job))
    offer_to_site(books, row);
  drop_moves_through(books, job, limits::moves);
  set_move_time(books, job, std::nullopt);
}

Result<void> keep_at_site(BooksState& books, const JobRow& job, std::string_view why,
                          ReasonCode code) {
  if (!has_moves(books, job.id)) return {};
  if (!job.started && (!move_time_of(books, job.id) || is_withheld(books, job.id))) {
    return fail(Reason::conflict, fmt::format("job {} may be moving to another site", job.id),
                "try again once it has moved or started");
  }
  drop_moves(books, job.id);
  if (job.started) return {};
  add_event(
      books, job.id,
      {books.clock.now(), job.status.state, fmt::format("it will not move, since {}", why), code});
  return {};
}

bool move_on(BooksState& books, JobRow& job) {
  const auto sites = next_sites_of(books, job.id);
  if (sites.empty() || job.cancel_requested || job.paid > Money{}) return false;
  // Passing over a site would also end the doubt about it.
  auto taker = is_withheld(books, job.id) ? sites.front() : first_taker(books, job);
  for (const NextSite& each : sites) {
    if (!taker && party_named(books, each.request.site).value().suspension.empty()) taker = each;
  }
  if (!taker) return false;
  move_to(books, job, *taker, "had not started it");
  return true;
}

bool holds_move(BooksState& books, std::int64_t job, const std::string& signed_request) {
  return std::ranges::count(next_sites_of(books, job), signed_request, &NextSite::text) > 0;
}

bool take_back_move(BooksState& books, JobRow& job, const OpenedRequest& returned) {
  const auto own = terms_of(books, job.id).move;
  const auto& other = returned.request->move;
  if (!own || !other ||
      (own->number == 0 ? job.request : own->first) !=
          (other->number == 0 ? returned.digest : other->first))
    return false;
  if (other->number < own->number) return true;
  if (is_final(job.status.state)) return false;
  move_to(books, job, {returned.text, *returned.request}, "had not started it");
  return true;
}

void doubt_moves(BooksState& books) {
  books.store.run("UPDATE moves SET doubted = 1 WHERE not_before <= $1",
                  to_unix(books.clock.now()));
}

bool is_withheld(BooksState& books, std::int64_t job) {
  return books.store.integer("SELECT max(doubted) FROM moves WHERE job = $1", job) == 1;
}

void move_due_jobs(BooksState& books) {
  for (const std::string& site : first_column(
           books.store.query("SELECT DISTINCT site FROM moves WHERE doubted = 1 ORDER BY site"))) {
    if (books.sites.at(site).has_followed) clear_doubts(books, site);
  }
  constexpr Sql due = "SELECT id FROM jobs WHERE moves_at <= $1 ORDER BY moves_at, id LIMIT $2";
  for (const std::int64_t id :
       numbers_in(books.store.query(due, to_unix(books.clock.now()), jobs_per_sweep))) {
    JobRow job = *job_numbered(books, id);
    move_or_ask(books, job);
  }
}

}  // namespace spillway::ledger

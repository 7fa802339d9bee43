#include "ledger/books/jobs/amendments.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/request/amendment.hpp"
#include "ledger/books/admin/oversight.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/jobs/lifecycle.hpp"
#include "ledger/books/jobs/moves.hpp"
#include "ledger/books/jobs/storage.hpp"
#include "ledger/books/money/accounts.hpp"
#include "ledger/books/money/arrears.hpp"
#include "ledger/books/parties/keys.hpp"
#include "ledger/books/parties/members.hpp"
#include "ledger/books/parties/parties.hpp"
#include "ledger/books/sites/feed.hpp"
#include "ledger/books/sites/sites.hpp"

namespace spillway::ledger {
namespace {

using enum AmendmentOutcome;

struct Row {
  std::int64_t number = 0;
  std::string text;
  AmendmentOutcome outcome = proposed;
  Explanation refusal;
  Money extra;  // Held for it while it is proposed.
};

std::optional<Row> newest_row(BooksState& books, std::int64_t job,
                              std::optional<AmendmentOutcome> outcome = {}) {
  auto row = books.store.query(
      "SELECT number, signed, outcome, refusal, extra FROM amendments"
      " WHERE job = $1 AND (outcome = $2 OR $2 = '') ORDER BY number DESC LIMIT 1",
      job, outcome ? name_of(*outcome) : "");
  if (!row.next()) return std::nullopt;
  return Row{row.integer(0),
             row.text(1),
             from_name<AmendmentOutcome>(row.text(2)).value(),
             stored<Explanation>(row.text(3)),
             {row.integer(4)}};
}

void put(BooksState& books, std::int64_t job, const Row& row) {
  books.store.run(
      "INSERT INTO amendments (job, number, signed, outcome, refusal, extra)"
      " VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (job, number)"
      " DO UPDATE SET signed = $3, outcome = $4, refusal = $5, extra = $6",
      job, row.number, row.text, name_of(row.outcome), to_json(row.refusal), row.extra.micros);
}

// A negative amount goes back to the tenant.
void change_escrow(BooksState& books, JobRow& job, Money amount) {
  if (is_final(job.status.state)) return;
  if (amount >= Money{}) {
    job.uncovered += amount;
    return draw_escrow(books, job, amount);
  }
  const Money undrawn = std::min(-amount, job.uncovered);
  const Money released = std::min(-amount - undrawn, job.held);
  book(books, {Purpose::release, account(Kind::held, job.tenant),
               account(Kind::available, job.tenant), released, job.id});
  job.uncovered -= undrawn;
  job.held -= released;
}

bool may_sign(BooksState& books, const JobRow& job, const PublicKey& key) {
  return std::ranges::count(keys_of(books, job.tenant), key) > 0 ||
         (job.signer && grant_numbered(books, *job.signer).grant.key == key);
}

bool is_about(BooksState& books, const JobRow& job, const Amendment& amendment) {
  return amendment.ledger == books.id && amendment.site == job.site &&
         amendment.request == job.request;
}

Result<void> check_turn(BooksState& books, const JobRow& job, const Amendment& amendment) {
  if (is_final(job.status.state) || job.cancel_requested) {
    return fail(Reason::conflict,
                fmt::format("job {} is already {}", job.id,
                            is_final(job.status.state) ? name_of(job.status.state) : "ending"),
                "`spillway resubmit` runs it again with other options");
  }
  const auto last = newest_row(books, job.id);
  if (last && last->outcome == proposed) {
    return fail(Reason::conflict,
                fmt::format("site '{}' has yet to answer amendment {} of job {}", job.site,
                            last->number, job.id),
                fmt::format("wait until `spillway show {}` has its answer", job.id));
  }
  if (const std::int64_t due = last ? last->number + 1 : 1; amendment.number != due) {
    return fail(Reason::conflict, fmt::format("the job's next amendment has the number {}", due),
                "look at the job again, since it has changed");
  }
  const Timestamp now = books.clock.now();
  if (amendment.expires_at > now && amendment.expires_at <= now + limits::amendment_lifetime)
    return {};
  return fail(Reason::invalid,
              fmt::format("the amendment expires at {}, and the ledger's time is {}",
                          to_rfc3339(amendment.expires_at), to_rfc3339(now)),
              "choose an expiry within the next day, and check your clock");
}

Result<void> check_at_site(BooksState& books, const JobRow& job, const Amendment& amendment) {
  const auto offering = offering_of(books, job.site);
  if (!offering) return fail(offering.error());
  if (!supports((*offering)->features, Feature::amendments)) {
    return fail(Reason::not_offered, fmt::format("site '{}' cannot change a job", job.site),
                "cancel it and run `spillway resubmit`, or ask the operator to upgrade Spillway");
  }
  auto before = peek_request(signed_request_of(books, job.id));
  if (!before) return fail(before.error());
  if (const auto last = newest_row(books, job.id, applied))
    before = amended(std::move(*before), peek_amendment(last->text).value());
  const JobRequest after = amended(*before, amendment);
  if (auto open = check_change_after_start(*before, after); job.started && !open) return open;
  const auto offered = check_amendment(*before, after, **offering);
  return offered ? Result<void>{} : fail(offered.error());
}

Result<void> check_credit(BooksState& books, const JobRow& job, Money extra) {
  cover_jobs(books, job.tenant);
  if (const Money available = balance_of(books, account(Kind::available, job.tenant));
      available < extra) {
    return fail(Reason::insufficient_credit,
                fmt::format("the change may cost up to {} {} more, but the available credit is {}",
                            to_string(extra), books.settings.currency, to_string(available)),
                "ask for less, or have the ledger's admin add credit");
  }
  for (const GrantRow& row : grants_over(books, job.signer)) {
    if (const Money used = row.held + row.paid; extra > Money{} && extra > row.grant.budget - used)
      return over_budget(row.grant, used, extra);
  }
  return {};
}

// Returns how much the ceiling has risen.
Money apply(BooksState& books, const JobRow& job, const Amendment& amendment) {
  Terms terms = terms_of(books, job.id);
  const Money rise = amendment.ceiling - terms.ceiling;
  // The name by which it was asked for is now that of another.
  if (terms.partition != amendment.partition) terms.labels.partition.clear();
  terms.name = amendment.name;
  terms.partition = amendment.partition;
  terms.resources = amendment.resources;
  if (terms.array) terms.array->throttle = amendment.throttle;
  terms.prices = amendment.prices;
  terms.ceiling = amendment.ceiling;
  books.store.run("UPDATE requests SET terms = $1 WHERE job = $2", to_json(terms), job.id);
  books.store.run("UPDATE jobs SET name = $1 WHERE id = $2", amendment.name, job.id);
  return rise;
}

}  // namespace

std::string amendment_in_force(BooksState& books, std::int64_t job) {
  return newest_row(books, job, applied).value_or(Row{}).text;
}

std::string proposal_of(BooksState& books, std::int64_t job) {
  return newest_row(books, job, proposed).value_or(Row{}).text;
}

std::optional<AmendmentState> last_amendment(BooksState& books, const JobRow& job) {
  const auto last = newest_row(books, job.id);
  if (!last) return std::nullopt;
  AmendmentState state{last->number, sha256_hex(last->text), last->outcome, last->refusal};
  if (last->outcome == proposed && is_final(job.status.state)) {
    state.outcome = refused;
    state.refusal = {ReasonCode::too_late, "the job ended first"};
  }
  return state;
}

void take_verdict(BooksState& books, JobRow& job, const AmendmentVerdict& verdict, Timestamp at) {
  // A restored ledger may have lost the proposal, so the verdict carries its own proof.
  const auto opened = open_amendment(verdict.amendment);
  if (!opened || !is_about(books, job, opened->terms) || !may_sign(books, job, opened->signer))
    return;
  const std::int64_t number = opened->terms.number;
  if (number <= newest_row(books, job.id, applied).value_or(Row{}).number) return;
  Money reserved;
  if (auto waiting = newest_row(books, job.id, proposed); waiting && waiting->number <= number) {
    reserved = std::exchange(waiting->extra, {});
    waiting->outcome = refused;
    waiting->refusal = {ReasonCode::other, "the site had a later amendment; send it again"};
    put(books, job.id, *waiting);
  }
  const Explanation refusal{verdict.refusal.code,
                            shortened(verdict.refusal.text, limits::reason_bytes)};
  put(books, job.id, {number, verdict.amendment, refusal ? refused : applied, refusal});
  change_escrow(books, job, (refusal ? Money{} : apply(books, job, opened->terms)) - reserved);
  add_event(books, job.id,
            {at, job.status.state,
             refusal ? fmt::format("amendment {} is refused: {}", number, refusal.text)
                     : fmt::format("amendment {} is in force, with a ceiling of {}", number,
                                   to_string(opened->terms.ceiling)),
             refusal ? refusal.code : ReasonCode::amended});
  save(books, job);
  // For a site that loses its journal.
  if (!refusal) add_to_feed(books, FeedKind::amend, job);
}

Result<Job> Books::amend(const Party& caller, const std::string& id, const std::string& text) {
  BooksState& books = *state_;
  return books.store.write([&]() -> Result<Job> {
    auto job = job_seen_by(books, caller, id);
    if (!job) return fail(job.error());
    const auto opened = open_amendment(text);
    if (!opened) return fail(as_bad_document("the amendment", opened.error()));
    const Amendment& amendment = opened->terms;
    if (opened->signer != caller.key || !may_sign(books, *job, caller.key)) {
      return fail(Reason::forbidden, fmt::format("job {} was posted with another key", id),
                  "change it with that key, or with the tenant's own");
    }
    if (!is_about(books, *job, amendment)) {
      return fail(Reason::conflict, "the amendment names another request, site or ledger",
                  "try again, since the job may have moved");
    }
    if (books.store.integer("SELECT 1 FROM amendments WHERE job = $1 AND signed = $2", job->id,
                            text))
      return document_of(books, *job);
    const Money extra = std::max(amendment.ceiling - terms_of(books, job->id).ceiling, Money{});
    auto checked = check_turn(books, *job, amendment);
    if (checked) checked = check_not_suspended(party_named(books, job->tenant).value());
    if (checked) checked = check_at_site(books, *job, amendment);
    if (checked) checked = check_free_rows(books, job->tenant);
    if (checked) checked = check_credit(books, *job, extra);
    if (checked) checked = keep_at_site(books, *job, "it has been changed", ReasonCode::amended);
    if (!checked) return fail(checked.error());
    job = *job_numbered(books, job->id);  // Covering the tenant's jobs may have changed it.
    count_free_rows(books, job->tenant, 2);
    change_escrow(books, *job, extra);
    put(books, job->id, {.number = amendment.number, .text = text, .extra = extra});
    save(books, *job);
    add_to_feed(books, FeedKind::amend, *job);
    return document_of(books, *job);
  });
}

}  // namespace spillway::ledger

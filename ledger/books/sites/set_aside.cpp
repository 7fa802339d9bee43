#include "ledger/books/sites/set_aside.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/billing/statement.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/jobs/job_rows.hpp"
#include "ledger/books/jobs/lifecycle.hpp"
#include "ledger/books/money/settlement.hpp"
#include "ledger/books/pages.hpp"
#include "ledger/books/sites/reports.hpp"
#include "ledger/books/usage/records.hpp"
#include "ledger/input_limits.hpp"

namespace spillway::ledger {
namespace {

// Its job may have ended meanwhile and given its escrow back.
void settle_late(BooksState& books, UsageRecord record) {
  auto job = job_of_site(books, record.site, record.request);
  const bool has_ended = job && is_final(job->status.state);
  if (has_ended) {
    const Money left = terms_of(books, job->id).ceiling - job->paid.value_or(Money{}) - job->unpaid;
    job->uncovered = std::max(std::min(record.amount, left), Money{});
    save(books, *job);
  }
  settle(books, std::move(record));
  if (has_ended) books.store.run("UPDATE jobs SET uncovered = 0 WHERE id = $1", job->id);
}

// Whether this version could read it.
bool take_late(BooksState& books, const std::string& site, const std::string& text) {
  const auto report = from_json<Report>(text);
  if (!report || report->unreadable) return false;
  if (!report->statement.empty()) return peek_statement(report->statement).has_value();
  if (report->status) {
    // Any other state is out of date.
    if (is_final(report->status->status.state)) take_status(books, site, *report->status);
    return true;
  }
  auto record = peek_usage(report->usage);  // The chain has only verified ones.
  if (!record || record_at(books, site, record->seq) != report->usage) return false;
  settle_late(books, std::move(*record));
  return true;
}

}  // namespace

void set_aside(BooksState& books, const std::string& site, std::int64_t report,
               const Unreadable& what, const Digest& about) {
  const auto job = job_of_site(books, site, about);
  const std::string cause = shortened(what.cause, limits::reason_bytes);
  const Timestamp now = books.clock.now();
  books.store.run(
      "INSERT INTO set_aside (site, report, at, job, cause, text)"
      " VALUES ($1, $2, $3, $4, $5, $6)",
      site, report, to_unix(now), job ? std::optional{job->id} : std::nullopt, cause,
      what.text.size() <= 2 * limits::statement_bytes ? what.text : "");
  books.store.run(
      "DELETE FROM set_aside WHERE site = $1 AND number <= (SELECT number FROM set_aside"
      " WHERE site = $1 ORDER BY number DESC LIMIT 1 OFFSET $2)",
      site, limits::set_aside_reports);
  if (job)
    add_event(books, job->id,
              {now, job->status.state, "the site sent news that this ledger is too old to read",
               ReasonCode::other});
  books.listener.warn_admin(fmt::format("report {} of site {} is set aside: {}; upgrade the ledger",
                                        report, site, cause));
}

void retry_set_aside(BooksState& books) {
  // One query for each, since the table changes meanwhile.
  for (std::int64_t number = 0;;) {
    auto row = books.store.query(
        "SELECT number, site, text FROM set_aside WHERE number > $1 ORDER BY number LIMIT 1",
        number);
    if (!row.next()) return;
    number = row.integer(0);
    if (take_late(books, row.text(1), row.text(2)))
      books.store.run("DELETE FROM set_aside WHERE number = $1", number);
  }
}

Result<Page<SetAside>> Books::set_aside(const Party& viewer, const std::string& after) {
  const auto last = number_in_cursor(after, 0);
  if (!last) return fail(last.error());
  return state_->store.read([&]() -> Result<Page<SetAside>> {
    auto rows = state_->store.query(
        "SELECT number, site, report, at, job, cause FROM set_aside"
        " WHERE number > $1 AND ($2 = 1 OR site = $3) ORDER BY number LIMIT $4",
        *last, viewer.role == Role::admin, viewer.name, limits::page_items + 1);
    return page_from<SetAside>(rows, limits::page_items, [&] {
      return SetAside{rows.text(1), rows.integer(2), from_unix(rows.integer(3)), rows.text(4),
                      rows.text(5)};
    });
  });
}

}  // namespace spillway::ledger

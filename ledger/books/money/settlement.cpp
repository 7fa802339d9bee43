#include "ledger/books/money/settlement.hpp"

#include <algorithm>

#include "ledger/books/jobs/job_rows.hpp"
#include "ledger/books/jobs/tasks.hpp"
#include "ledger/books/mail/low_credit.hpp"
#include "ledger/books/money/accounts.hpp"
#include "ledger/books/money/arrears.hpp"
#include "ledger/books/money/debts.hpp"
#include "ledger/books/money/fees.hpp"
#include "ledger/books/usage/statements.hpp"
#include "ledger/books/usage/sums.hpp"

namespace spillway::ledger {
namespace {

// Adds `amount` to what `debtor` has left unpaid, or takes it off if negative, and returns how much
// that was. A site can sign any amount, so the accounts stop at `money_max`.
Money book_unpaid(BooksState& books, const UsageRecord& record, Money amount, Money unpaid_so_far,
                  const std::string& debtor, std::optional<std::int64_t> job) {
  const std::string creditor = account(Kind::unpaid, record.site);
  if (amount < Money{}) {
    const Money withdrawn = std::min(-amount, unpaid_so_far);
    book(books, {Purpose::shortfall_withdrawn,
                 creditor,
                 debtor,
                 withdrawn,
                 job,
                 record.seq,
                 {},
                 record.period});
    return -withdrawn;
  }
  const Money added = std::min(
      {amount, money_max - balance_of(books, creditor), money_max + balance_of(books, debtor)});
  book(books, {Purpose::shortfall, debtor, creditor, added, job, record.seq, {}, record.period});
  return added;
}

void settle_unmatched(BooksState& books, const UsageRecord& record) {
  Money unpaid{books.store
                   .integer("SELECT unpaid FROM unmatched_usage WHERE site = $1 AND request = $2",
                            record.site, record.request)
                   .value_or(0)};
  const Money added = book_unpaid(books, record, record.amount, unpaid,
                                  account(Kind::unmatched, record.site), std::nullopt);
  unpaid += added;
  if (record.currency == books.settings.currency) add_to_sums(books, record, added);
  books.store.run(
      "INSERT INTO unmatched_usage (site, request, unpaid) VALUES ($1, $2, $3)"
      " ON CONFLICT (site, request) DO UPDATE SET unpaid = $3",
      record.site, record.request, unpaid.micros);
}

// Both return what the site gained.
Money charge(BooksState& books, const UsageRecord& record, JobRow& job) {
  offset_debt(books, job, record.amount - job.held);
  draw_escrow(books, job, record.amount - job.held);
  const Money paid = std::min(record.amount, job.held);
  book(books, {Purpose::charge,
               account(Kind::held, job.tenant),
               account(Kind::earned, job.site),
               paid,
               job.id,
               record.seq,
               {},
               record.period});
  book_fee(books, job, paid, record.seq, record.period);
  job.held -= paid;
  const Money unpaid = book_unpaid(books, record, record.amount - paid, job.unpaid,
                                   account(Kind::owing, job.tenant), job.id);
  job.unpaid += unpaid;
  add_arrears(books, job, record, unpaid);
  return paid;
}

Money rebate(BooksState& books, const UsageRecord& record, JobRow& job) {
  const Money withdrawn = -book_unpaid(books, record, record.amount, job.unpaid,
                                       account(Kind::owing, job.tenant), job.id);
  job.unpaid -= withdrawn;
  const Money returned = std::min(-record.amount - withdrawn, job.paid.value_or(Money{}));
  book_fee(books, job, -returned, record.seq, record.period);
  const bool lives = !is_final(job.status.state);
  const std::string earned = account(Kind::earned, job.site);
  const Money covered = std::clamp(balance_of(books, earned), Money{}, returned);
  const auto give = [&](Kind kind, Money amount) {
    book(books, {Purpose::rebate,
                 earned,
                 account(kind, job.tenant),
                 amount,
                 job.id,
                 record.seq,
                 {},
                 record.period});
  };
  give(lives ? Kind::held : Kind::available, covered);
  give(Kind::owed, returned - covered);
  add_debt(books, job, returned - covered);
  if (lives) job.held += covered;
  return -returned;
}

}  // namespace

void settle(BooksState& books, UsageRecord record) {
  auto job = job_of_site(books, record.site, record.request);
  // Whatever a site signs, it changes no account before its job, in a month that it has closed, or
  // far ahead.
  const std::string present = period_at(books.clock.now());
  const std::string closed = closed_through(books, record.site);
  if (record.period != present || closed >= present) {
    const std::string posted = job ? period_at(terms_of(books, job->id).posted_at) : present;
    record.period =
        std::min(std::max({record.period, posted, closed.empty() ? "" : period_after(closed)}),
                 period_after(present));
  }
  if (!job || job->tenant != record.tenant || record.currency != books.settings.currency) {
    settle_unmatched(books, record);
    return;
  }
  const Money unpaid_before = job->unpaid;
  const Money gained =
      record.amount < Money{} ? rebate(books, record, *job) : charge(books, record, *job);
  job->paid = job->paid.value_or(Money{}) + gained;
  job->started |= record.amount > Money{};
  save(books, *job);
  cover_debts(books, record.site);
  add_to_sums(books, record, gained + job->unpaid - unpaid_before);
  if (record.task) add_task_cost(books, *job, *record.task, gained);
  mail_if_credit_is_low(books, job->tenant);
}

}  // namespace spillway::ledger

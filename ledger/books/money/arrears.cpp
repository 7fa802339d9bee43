#include "ledger/books/money/arrears.hpp"

#include <algorithm>

#include "ledger/books/jobs/tasks.hpp"
#include "ledger/books/money/accounts.hpp"
#include "ledger/books/money/debts.hpp"
#include "ledger/books/money/fees.hpp"
#include "ledger/books/parties/members.hpp"
#include "ledger/books/usage/records.hpp"

namespace spillway::ledger {
namespace {

constexpr std::int64_t rows_at_once = 256;

struct Arrear {
  std::int64_t number = 0;
  std::int64_t job = 0;
  std::int64_t seq = 0;
  std::string period;
  Money amount;
};

// The tenant's free credit, within the budgets that the job runs under.
Money spendable_on(BooksState& books, const JobRow& job) {
  Money most = balance_of(books, account(Kind::available, job.tenant));
  for (const GrantRow& row : grants_over(books, job.signer))
    most = std::min(most, row.grant.budget - row.held - row.paid);
  return std::max(most, Money{});
}

// It is booked in its record's month, so that the books agree with the statement.
void collect(BooksState& books, const Arrear& arrear) {
  JobRow job = *job_numbered(books, arrear.job);
  const Money due = std::min(arrear.amount, job.unpaid);
  const Money paid = std::min(due, spendable_on(books, job));
  if (paid == Money{} && due > Money{}) return;
  const auto move = [&](Purpose purpose, std::string source, std::string destination) {
    book(books, {purpose,
                 std::move(source),
                 std::move(destination),
                 paid,
                 job.id,
                 arrear.seq,
                 {},
                 arrear.period});
  };
  move(Purpose::shortfall_withdrawn, account(Kind::unpaid, job.site),
       account(Kind::owing, job.tenant));
  move(Purpose::charge, account(Kind::available, job.tenant), account(Kind::earned, job.site));
  book_fee(books, job, paid, arrear.seq, arrear.period);
  job.unpaid -= paid;
  job.paid = job.paid.value_or(Money{}) + paid;
  save(books, job);
  const UsageRecord record = peek_usage(record_at(books, job.site, arrear.seq).value()).value();
  if (record.task) add_task_cost(books, job, *record.task, paid);
  books.store.run("UPDATE arrears SET amount = $1 WHERE number = $2", (due - paid).micros,
                  arrear.number);
  books.store.run("DELETE FROM arrears WHERE number = $1 AND amount = 0", arrear.number);
  cover_debts(books, job.site);
}

void collect_from(BooksState& books, const std::string& tenant) {
  // In pages, since collecting changes the table.
  for (std::int64_t after = 0; balance_of(books, account(Kind::available, tenant)) > Money{};) {
    std::vector<Arrear> page;
    for (auto rows = books.store.query("SELECT number, job, seq, period, amount FROM arrears WHERE "
                                       "tenant = $1 AND number > $2"
                                       " ORDER BY number LIMIT $3",
                                       tenant, after, rows_at_once);
         rows.next();) {
      page.push_back(
          {rows.integer(0), rows.integer(1), rows.integer(2), rows.text(3), {rows.integer(4)}});
    }
    if (page.empty()) return;
    for (const Arrear& arrear : page) collect(books, arrear);
    after = page.back().number;
  }
}

}  // namespace

void draw_escrow(BooksState& books, JobRow& job, Money amount) {
  if (job.uncovered == Money{} || amount <= Money{}) return;
  const Money drawn = std::min({amount, job.uncovered, spendable_on(books, job)});
  book(books, {Purpose::hold, account(Kind::available, job.tenant), account(Kind::held, job.tenant),
               drawn, job.id});
  job.held += drawn;
  job.uncovered -= drawn;
}

void add_arrears(BooksState& books, JobRow& job, const UsageRecord& record, Money unpaid) {
  const Money due = std::min(unpaid, job.uncovered);
  if (due == Money{}) return;
  job.uncovered -= due;
  books.store.run(
      "INSERT INTO arrears (tenant, job, seq, period, amount) VALUES ($1, $2, $3, $4, $5)",
      job.tenant, job.id, record.seq, record.period, due.micros);
}

void collect_arrears(BooksState& books) {
  for (const std::string& tenant :
       first_column(books.store.query("SELECT DISTINCT tenant FROM arrears ORDER BY tenant")))
    collect_from(books, tenant);
}

void cover_jobs(BooksState& books, const std::string& tenant) {
  if (!books.store.integer("SELECT coalesce((SELECT min(number) FROM arrears WHERE tenant = $1),"
                           " (SELECT min(id) FROM jobs WHERE tenant = $1 AND uncovered > 0))",
                           tenant))
    return;
  collect_from(books, tenant);
  constexpr Sql next = "SELECT min(id) FROM jobs WHERE tenant = $1 AND uncovered > 0 AND id > $2";
  for (auto id = books.store.integer(next, tenant, 0);
       id && balance_of(books, account(Kind::available, tenant)) > Money{};
       id = books.store.integer(next, tenant, *id)) {
    JobRow job = *job_numbered(books, *id);
    draw_escrow(books, job, job.uncovered);
    save(books, job);
  }
}

}  // namespace spillway::ledger

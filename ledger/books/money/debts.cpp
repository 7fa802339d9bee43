#include "ledger/books/money/debts.hpp"

#include <algorithm>

#include "ledger/books/money/accounts.hpp"

namespace spillway::ledger {
namespace {

// An open job gets it back as escrow.
Money repay(BooksState& books, JobRow& job, Money most) {
  const Money debt{
      books.store.integer("SELECT amount FROM debts WHERE job = $1", job.id).value_or(0)};
  const Money repaid = std::min(debt, most);
  if (repaid <= Money{}) return {};
  const bool lives = !is_final(job.status.state);
  book(books, {Purpose::debt_covered, account(Kind::owed, job.tenant),
               account(lives ? Kind::held : Kind::available, job.tenant), repaid, job.id});
  if (lives) job.held += repaid;
  books.store.run("UPDATE debts SET amount = amount - $1 WHERE job = $2", repaid.micros, job.id);
  books.store.run("DELETE FROM debts WHERE job = $1 AND amount = 0", job.id);
  return repaid;
}

}  // namespace

void add_debt(BooksState& books, const JobRow& job, Money amount) {
  if (amount == Money{}) return;
  books.store.run(
      "INSERT INTO debts (site, job, amount) VALUES ($1, $2, $3) ON CONFLICT (job)"
      " DO UPDATE SET amount = debts.amount + excluded.amount",
      job.site, job.id, amount.micros);
}

void offset_debt(BooksState& books, JobRow& job, Money amount) {
  if (amount > Money{} && !is_final(job.status.state)) repay(books, job, amount);
}

void cover_debts(BooksState& books, const std::string& site) {
  const auto debts = books.store.integer("SELECT sum(amount) FROM debts WHERE site = $1", site);
  if (!debts) return;
  // The credits were taken from its earnings at once, so all that is not below zero is there.
  Money covered = Money{*debts} + std::min(balance_of(books, account(Kind::earned, site)), Money{});
  while (covered > Money{}) {
    const auto id =
        books.store.integer("SELECT job FROM debts WHERE site = $1 ORDER BY number LIMIT 1", site);
    JobRow job = *job_numbered(books, id.value());
    covered -= repay(books, job, covered);
    save(books, job);
  }
}

}  // namespace spillway::ledger

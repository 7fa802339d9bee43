// Credits that a site gave after its earnings were paid out. The ledger does not have that money,
// so the tenant can spend it only once the site has earned it again, the oldest debt first.
#include <algorithm>

#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

// An open job gets it back as escrow.
Money repay(Store& store, JobRow& job, Money most) {
  const Money debt{
      store.database.integer("SELECT amount FROM debts WHERE job = ?", job.id).value_or(0)};
  const Money repaid = std::min(debt, most);
  if (repaid <= Money{}) return {};
  const bool lives = !is_final(job.status.state);
  book(store, {Purpose::debt_covered, account(Kind::owed, job.tenant),
               account(lives ? Kind::held : Kind::available, job.tenant), repaid, job.id});
  if (lives) job.held += repaid;
  store.database.run("UPDATE debts SET amount = amount - ? WHERE job = ?", repaid.micros, job.id);
  store.database.run("DELETE FROM debts WHERE job = ? AND amount = 0", job.id);
  return repaid;
}

}  // namespace

void add_debt(Store& store, const JobRow& job, Money amount) {
  if (amount == Money{}) return;
  store.database.run(
      "INSERT INTO debts (site, job, amount) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET amount = "
      "amount + excluded.amount",
      job.site, job.id, amount.micros);
}

void offset_debt(Store& store, JobRow& job, Money amount) {
  if (amount > Money{} && !is_final(job.status.state)) repay(store, job, amount);
}

void cover_debts(Store& store, const std::string& site) {
  const auto debts = store.database.integer("SELECT sum(amount) FROM debts WHERE site = ?", site);
  if (!debts) return;
  // The credits were taken from its earnings at once, so all that is not below zero is there.
  Money covered = Money{*debts} + std::min(balance_of(store, account(Kind::earned, site)), Money{});
  while (covered > Money{}) {
    const auto id = store.database.integer(
        "SELECT job FROM debts WHERE site = ? ORDER BY number LIMIT 1", site);
    JobRow job = *job_numbered(store, id.value());
    covered -= repay(store, job, covered);
    save(store, job);
  }
}

}  // namespace spillway::ledger

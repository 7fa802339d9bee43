// Moves the money for one usage record. No record is refused for its amount: what escrow does not
// cover is booked as unpaid.
#include <algorithm>

#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

// Adds `amount` to what `debtor` has left unpaid, or takes it off if negative, and returns how much
// that was. A site can sign any amount, so the accounts stop at `money_max`.
Money book_unpaid(Store& store, const UsageRecord& record, Money amount, Money unpaid_so_far,
                  const std::string& debtor, std::optional<std::int64_t> job) {
  const std::string creditor = account(Kind::unpaid, record.site);
  if (amount < Money{}) {
    const Money withdrawn = std::min(-amount, unpaid_so_far);
    book(store, {Purpose::shortfall_withdrawn,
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
      {amount, money_max - balance_of(store, creditor), money_max + balance_of(store, debtor)});
  book(store, {Purpose::shortfall, debtor, creditor, added, job, record.seq, {}, record.period});
  return added;
}

void settle_stray(Store& store, const UsageRecord& record) {
  Money unpaid{store.database
                   .integer("SELECT unpaid FROM strays WHERE site = ? AND request = ?", record.site,
                            record.request)
                   .value_or(0)};
  unpaid += book_unpaid(store, record, record.amount, unpaid, account(Kind::unmatched, record.site),
                        std::nullopt);
  store.database.run("REPLACE INTO strays VALUES (?, ?, ?)", record.site, record.request,
                     unpaid.micros);
}

// Both return what the site gained.
Money charge(Store& store, const UsageRecord& record, JobRow& job) {
  offset_debt(store, job, record.amount - job.held);
  draw_escrow(store, job, record.amount - job.held);
  const Money paid = std::min(record.amount, job.held);
  book(store, {Purpose::charge,
               account(Kind::held, job.tenant),
               account(Kind::earned, job.site),
               paid,
               job.id,
               record.seq,
               {},
               record.period});
  job.held -= paid;
  const Money unpaid = book_unpaid(store, record, record.amount - paid, job.unpaid,
                                   account(Kind::owing, job.tenant), job.id);
  job.unpaid += unpaid;
  add_arrears(store, job, record, unpaid);
  return paid;
}

Money rebate(Store& store, const UsageRecord& record, JobRow& job) {
  const Money withdrawn = -book_unpaid(store, record, record.amount, job.unpaid,
                                       account(Kind::owing, job.tenant), job.id);
  job.unpaid -= withdrawn;
  const Money returned = std::min(-record.amount - withdrawn, job.paid.value_or(Money{}));
  const bool lives = !is_final(job.status.state);
  const std::string earned = account(Kind::earned, job.site);
  const Money covered = std::clamp(balance_of(store, earned), Money{}, returned);
  const auto give = [&](Kind kind, Money amount) {
    book(store, {Purpose::rebate,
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
  add_debt(store, job, returned - covered);
  if (lives) job.held += covered;
  return -returned;
}

}  // namespace

void settle(Store& store, UsageRecord record) {
  auto job = job_of_site(store, record.site, record.request);
  // Whatever a site signs, it changes no account before its job, in a month that it has closed, or
  // far ahead.
  const std::string present = period_at(store.clock.now());
  const std::string closed = closed_through(store, record.site);
  if (record.period != present || closed >= present) {
    const std::string posted = job ? period_at(terms_of(store, job->id).posted_at) : present;
    record.period =
        std::min(std::max({record.period, posted, closed.empty() ? "" : period_after(closed)}),
                 period_after(present));
  }
  if (!job || job->tenant != record.tenant || record.currency != store.settings.currency) {
    settle_stray(store, record);
    return;
  }
  const Money gained =
      record.amount < Money{} ? rebate(store, record, *job) : charge(store, record, *job);
  job->paid = job->paid.value_or(Money{}) + gained;
  job->started |= record.amount > Money{};
  save(store, *job);
  cover_debts(store, record.site);
  add_daily_use(store, record, gained);
  if (record.task) add_task_cost(store, *job, *record.task, gained);
}

}  // namespace spillway::ledger

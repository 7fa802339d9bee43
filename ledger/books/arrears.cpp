// Paying for jobs whose escrow a restore has lost. They draw on the tenant's free credit, and what
// that does not cover is collected when the admin books the lost payments again.
#include <algorithm>

#include "ledger/books/store.hpp"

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
Money spendable_on(Store& store, const JobRow& job) {
  Money most = balance_of(store, account(Kind::available, job.tenant));
  for (auto number = job.signer; number;
       number = store.database.integer("SELECT issuer FROM grants WHERE number = ?", *number)) {
    const GrantRow row = grant_numbered(store, *number);
    most = std::min(most, row.grant.budget - row.held - row.paid);
  }
  return std::max(most, Money{});
}

// It is booked in its record's month, so that the books agree with the statement.
void collect(Store& store, const Arrear& arrear) {
  JobRow job = *job_numbered(store, arrear.job);
  const Money due = std::min(arrear.amount, job.unpaid);
  const Money paid = std::min(due, spendable_on(store, job));
  if (paid == Money{} && due > Money{}) return;
  const auto move = [&](Purpose purpose, std::string source, std::string destination) {
    book(store, {purpose,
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
  job.unpaid -= paid;
  job.paid = job.paid.value_or(Money{}) + paid;
  save(store, job);
  UsageRecord record = peek_usage(record_at(store, job.site, arrear.seq).value()).value();
  record.quantities = {};
  add_daily_use(store, record, paid);
  if (record.task) add_task_cost(store, job, *record.task, paid);
  store.database.run("UPDATE arrears SET amount = ? WHERE number = ?", (due - paid).micros,
                     arrear.number);
  store.database.run("DELETE FROM arrears WHERE number = ? AND amount = 0", arrear.number);
  cover_debts(store, job.site);
}

void collect_from(Store& store, const std::string& tenant) {
  // In pages, since collecting changes the table.
  for (std::int64_t after = 0; balance_of(store, account(Kind::available, tenant)) > Money{};) {
    std::vector<Arrear> page;
    for (auto rows = store.database.query("SELECT number, job, seq, period, amount FROM arrears "
                                          "WHERE tenant = ? AND number > ? ORDER BY number LIMIT ?",
                                          tenant, after, rows_at_once);
         rows.next();) {
      page.push_back(
          {rows.integer(0), rows.integer(1), rows.integer(2), rows.text(3), {rows.integer(4)}});
    }
    if (page.empty()) return;
    for (const Arrear& arrear : page) collect(store, arrear);
    after = page.back().number;
  }
}

}  // namespace

void draw_escrow(Store& store, JobRow& job, Money amount) {
  if (job.uncovered == Money{} || amount <= Money{}) return;
  const Money drawn = std::min({amount, job.uncovered, spendable_on(store, job)});
  book(store, {Purpose::hold, account(Kind::available, job.tenant), account(Kind::held, job.tenant),
               drawn, job.id});
  job.held += drawn;
  job.uncovered -= drawn;
}

void add_arrears(Store& store, JobRow& job, const UsageRecord& record, Money unpaid) {
  const Money due = std::min(unpaid, job.uncovered);
  if (due == Money{}) return;
  job.uncovered -= due;
  store.database.run(
      "INSERT INTO arrears (tenant, job, seq, period, amount) VALUES (?, ?, ?, ?, ?)", job.tenant,
      job.id, record.seq, record.period, due.micros);
}

void collect_arrears(Store& store) {
  for (const std::string& tenant :
       first_column(store.database.query("SELECT DISTINCT tenant FROM arrears")))
    collect_from(store, tenant);
}

void cover_jobs(Store& store, const std::string& tenant) {
  if (store.database.integer("SELECT 1 FROM arrears WHERE tenant = ?", tenant))
    collect_from(store, tenant);
  const char* next =
      "SELECT min(id) FROM jobs INDEXED BY uncovered_jobs WHERE tenant = ? AND uncovered > 0 AND "
      "id > ?";
  for (auto id = store.database.integer(next, tenant, 0);
       id && balance_of(store, account(Kind::available, tenant)) > Money{};
       id = store.database.integer(next, tenant, *id)) {
    JobRow job = *job_numbered(store, *id);
    draw_escrow(store, job, job.uncovered);
    save(store, job);
  }
}

}  // namespace spillway::ledger

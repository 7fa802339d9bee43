#include "ledger/books/money/overview.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/money/accounts.hpp"
#include "ledger/books/pages.hpp"
#include "ledger/books/parties/keys.hpp"
#include "ledger/books/parties/parties.hpp"
#include "ledger/books/usage/records.hpp"
#include "ledger/books/usage/statements.hpp"

namespace spillway::ledger {
namespace {

// A site can sign any quantity, and the sums must stay within 64 bits.
constexpr std::int64_t seconds_max = std::int64_t{1} << 44;

// `gain` is what one of the party's accounts gained under the heading.
void add(MonthlyAccount& month, Role role, Purpose heading, Money gain) {
  const Money spent = role == Role::tenant ? -gain : gain;
  if (heading == Purpose::credit) month.deposits += gain;
  if (heading == Purpose::charge) month.charges += spent;
  if (heading == Purpose::rebate) month.credits -= spent;
  if (heading == Purpose::refund || heading == Purpose::payout) month.payouts -= gain;
  if (heading == Purpose::fee) (role == Role::site ? month.fees -= gain : month.charges += gain);
  if (heading == Purpose::transfer) month.transfers += gain;
  month.closing += gain;
}

void add_disputes(BooksState& books, const std::string& own, std::vector<MonthlyAccount>& months) {
  auto rows = books.store.query(
      "SELECT period, at, source, destination, amount, reason, reverses, coalesce(reference,"
      " (SELECT reference FROM transfers AS first WHERE first.id = transfers.reverses))"
      " FROM transfers WHERE reason IS NOT NULL AND $1 IN (source, destination) ORDER BY id",
      own);
  while (rows.next()) {
    const bool pays = rows.text(2) == own;
    std::ranges::find(months, rows.text(0), &MonthlyAccount::period)
        ->disputes.push_back({from_unix(rows.integer(1)),
                              holder_of_account(rows.text(pays ? 3 : 2)),
                              {pays ? -rows.integer(4) : rows.integer(4)},
                              rows.text(7),
                              (rows.is_null(6) ? "" : "reversed: ") + rows.text(5)});
  }
}

std::vector<MonthlyAccount> months_of(BooksState& books, const Party& party) {
  const std::string held = account(Kind::held, party.name);
  const std::string owed = account(Kind::owed, party.name);
  auto rows = books.store.query(
      "SELECT period, heading, account, amount FROM turnover WHERE account IN ($1, $2, $3)"
      " ORDER BY period, account, heading",
      free_account_of(party), held, owed);
  std::vector<MonthlyAccount> months;
  const auto reach = [&](const std::string& period) {
    if (months.empty()) months.push_back({party.name, period, books.settings.currency});
    while (months.back().period < period) {
      const MonthlyAccount last = months.back();
      months.push_back({party.name,
                        period_after(last.period),
                        last.currency,
                        last.closing,
                        {},
                        {},
                        {},
                        {},
                        last.held,
                        last.closing,
                        last.owed});
    }
  };
  while (rows.next()) {
    reach(rows.text(0));
    add(months.back(), party.role, from_name<Purpose>(rows.text(1)).value(), {rows.integer(3)});
    if (rows.text(2) == held) months.back().held += {rows.integer(3)};
    if (rows.text(2) == owed) months.back().owed += {rows.integer(3)};
    if (party.role == Role::site) months.back().owed = std::max(-months.back().closing, Money{});
  }
  reach(period_at(books.clock.now()));
  add_disputes(books, free_account_of(party), months);
  return months;
}

// Keeps the keys with the highest amounts, and folds the others into one.
std::vector<DailyUse> with_few_keys(const std::vector<DailyUse>& all) {
  std::map<std::string, std::pair<Money, std::int64_t>> totals;
  for (const DailyUse& use : all) {
    totals[use.key].first += use.amount;
    totals[use.key].second += use.cpu_seconds;
  }
  std::vector<std::string> largest;
  largest.reserve(totals.size());
  for (const auto& [key, total] : totals) largest.push_back(key);
  std::ranges::stable_sort(largest, std::greater{},
                           [&](const std::string& key) { return totals.at(key); });
  largest.resize(std::min(largest.size(), limits::chart_series));
  std::map<std::pair<std::string, std::string>, DailyUse> folded;
  for (const DailyUse& use : all) {
    const std::string key = std::ranges::count(largest, use.key) > 0 ? use.key : "";
    DailyUse& sum = folded.try_emplace({use.day, key}, use.day, key).first->second;
    sum.amount += use.amount;
    sum.cpu_seconds += use.cpu_seconds;
    sum.gpu_seconds += use.gpu_seconds;
  }
  std::vector<DailyUse> days;
  days.reserve(folded.size());
  for (auto& [place, use] : folded) days.push_back(std::move(use));
  return days;
}

}  // namespace

void add_daily_use(BooksState& books, const UsageRecord& record, Money settled) {
  const auto sane = [](std::int64_t seconds) {
    return std::clamp(seconds, -seconds_max, seconds_max);
  };
  std::int64_t gpu_seconds = 0;
  for (const auto& [type, seconds] : record.quantities.gpu_seconds)
    gpu_seconds = sane(gpu_seconds + sane(seconds));
  books.store.run(
      "INSERT INTO daily_use (day, site, tenant, partition, amount, cpu_seconds, gpu_seconds)"
      " VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (day, site, tenant, partition)"
      " DO UPDATE SET amount = daily_use.amount + $5, cpu_seconds = CASE"
      " WHEN daily_use.cpu_seconds + $6 > $8 THEN $8"
      " WHEN daily_use.cpu_seconds + $6 < -$8 THEN -$8 ELSE daily_use.cpu_seconds + $6 END,"
      " gpu_seconds = CASE WHEN daily_use.gpu_seconds + $7 > $8 THEN $8"
      " WHEN daily_use.gpu_seconds + $7 < -$8 THEN -$8 ELSE daily_use.gpu_seconds + $7 END",
      to_rfc3339(record.start).substr(0, 10), record.site, record.tenant,
      shortened(record.partition, limits::label_bytes), settled.micros,
      sane(record.quantities.cpu_seconds), gpu_seconds, seconds_max);
}

Result<std::vector<DailyUse>> Books::daily_use(const Party& viewer, const std::string& by,
                                               std::int64_t days) {
  if ((by != "tenant" && by != "site" && by != "partition") || days < 1 ||
      days > limits::chart_days) {
    return fail(
        Reason::invalid, "the chart's 'by' or 'days' is not valid",
        fmt::format("group by tenant, site or partition, over 1 to {} days", limits::chart_days));
  }
  const UsageQuery seen = narrowed_to(viewer, {}).value();
  const auto day_at = [&](std::int64_t ago) {
    return to_rfc3339(state_->clock.now() - std::chrono::days{ago}).substr(0, 10);
  };
  return state_->store.read([&]() -> Result<std::vector<DailyUse>> {
    std::vector<DailyUse> all;
    auto rows = state_->store.query(
        "SELECT day, CASE $1 WHEN 'tenant' THEN tenant WHEN 'site' THEN site"
        " ELSE partition END, sum(amount), sum(cpu_seconds), sum(gpu_seconds) FROM daily_use"
        " WHERE day BETWEEN $2 AND $3 AND $4 IN ('', site) AND $5 IN ('', tenant) GROUP BY 1, 2"
        " ORDER BY 1, 2",
        by, day_at(days - 1), day_at(0), seen.site, seen.tenant);
    while (rows.next())
      all.push_back(
          {rows.text(0), rows.text(1), {rows.integer(2)}, rows.integer(3), rows.integer(4)});
    return with_few_keys(all);
  });
}

Result<std::vector<MonthlyAccount>> Books::monthly_accounts(const Party& viewer,
                                                            const std::string& name) {
  const bool sees_all = viewer.role == Role::admin;
  if (sees_all && name.empty())
    return fail(Reason::invalid, "this key reads every account", "name a site or a tenant");
  if (!sees_all && !name.empty() && name != viewer.name) {
    return fail(Reason::forbidden,
                fmt::format("this key reads only the account of '{}'", viewer.name));
  }
  return state_->store.read([&]() -> Result<std::vector<MonthlyAccount>> {
    const auto party = holder_named(*state_, sees_all ? name : viewer.name);
    if (!party) return fail(party.error());
    return months_of(*state_, *party);
  });
}

Result<Page<Entry>> Books::entries(const std::string& after) {
  const auto last = number_in_cursor(after, 0);
  if (!last) return fail(last.error());
  return state_->store.read([&]() -> Result<Page<Entry>> {
    auto rows = state_->store.query(
        "SELECT id, at, period, purpose, source, destination, amount, job, seq, reference,"
        " reverses, reason FROM transfers WHERE id > $1 ORDER BY id LIMIT $2",
        *last, limits::page_items + 1);
    return page_from<Entry>(rows, limits::page_items, [&] {
      return Entry{rows.integer(0),   from_unix(rows.integer(1)),
                   rows.text(2),      rows.text(3),
                   rows.text(4),      rows.text(5),
                   {rows.integer(6)}, rows.text(7),
                   rows.integer(8),   rows.text(9),
                   rows.integer(10),  rows.text(11)};
    });
  });
}

Result<std::vector<ChainState>> Books::chains(const Party& viewer) {
  const UsageQuery seen = narrowed_to(viewer, {}).value();
  BooksState& books = *state_;
  return books.store.read([&]() -> Result<std::vector<ChainState>> {
    std::vector<ChainState> chains;
    for (const auto& [site, site_state] : books.sites) {
      if (!seen.site.empty() && site != seen.site) continue;
      const auto own = books.store.integer(
          "SELECT max(seq) FROM records WHERE tenant = $1 AND site = $2", seen.tenant, site);
      if (!seen.tenant.empty() && !own) continue;
      ChainState& chain = chains.emplace_back(site, chain_head(books, site), std::nullopt,
                                              closed_through(books, site), keys_of(books, site));
      const auto last = record_at(books, site, seen.tenant.empty() ? chain.head.seq : *own);
      if (!last) continue;
      const auto record = peek_usage(*last);
      if (!record) continue;  // It was set aside.
      chain.last_use = record->end;
      if (!seen.tenant.empty()) chain.head = {record->tenant_seq, sha256_hex(*last)};
    }
    return chains;
  });
}

}  // namespace spillway::ledger

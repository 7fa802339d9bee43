#include "ledger/books/usage/sums.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/pages.hpp"
#include "ledger/books/parties/keys.hpp"
#include "ledger/books/usage/records.hpp"
#include "ledger/books/usage/statements.hpp"

namespace spillway::ledger {
namespace {

// A site can sign any quantity, and the sums must stay within 64 bits.
constexpr std::int64_t seconds_max = std::int64_t{1} << 44;
constexpr Money amount_max{std::int64_t{1} << 50};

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

void add_to_sums(BooksState& books, const UsageRecord& record, Money billed) {
  const Timestamp day = period_at(record.start) == record.period
                            ? record.start
                            : within_period(books.clock.now(), record.period);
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
      to_rfc3339(day).substr(0, 10), record.site, record.tenant,
      shortened(record.partition, limits::label_bytes), billed.micros,
      sane(record.quantities.cpu_seconds), gpu_seconds, seconds_max);
  if (record.credit) return;
  books.store.run(
      "INSERT INTO last_use (site, tenant, at) VALUES ($1, $2, $3) ON CONFLICT (site, tenant)"
      " DO UPDATE SET at = $3 WHERE last_use.at < $3",
      record.site, record.tenant, to_unix(record.end));
}

void renew_sums(BooksState& books) {
  if (!books.store.integer("UPDATE ledger SET lacks_sums = 0 WHERE lacks_sums = 1 RETURNING 1"))
    return;
  for (const auto& entry : books.sites) {
    const std::int64_t last = chain_head(books, entry.first).seq;
    for (std::int64_t seq = 1; seq <= last; ++seq) {
      const auto record = peek_usage(record_at(books, entry.first, seq).value_or(""));
      if (record && record->currency == books.settings.currency)
        add_to_sums(books, *record, std::clamp(record->amount, -amount_max, amount_max));
    }
  }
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

Result<Page<MonthlyUse>> Books::monthly_use(const Party& viewer, const UsageQuery& query,
                                            const std::string& after) {
  const auto seen = narrowed_to(viewer, query);
  if (!seen) return fail(seen.error());
  const auto periods = parse_periods(seen->periods);
  if (!periods) return fail(periods.error());
  return state_->store.read([&]() -> Result<Page<MonthlyUse>> {
    auto rows = state_->store.query(
        "SELECT site || ' ' || tenant || ' ' || partition, site, tenant, partition, sum(amount), "
        "sum(cpu_seconds),"
        " sum(gpu_seconds) FROM daily_use WHERE day BETWEEN $1 AND $2 AND $3 IN ('', site)"
        " AND $4 IN ('', tenant) AND site || ' ' || tenant || ' ' || partition > $5"
        " GROUP BY 1, 2, 3, 4 ORDER BY 1 LIMIT $6",
        periods->first, periods->last + "-32", seen->site, seen->tenant, after,
        limits::page_items + 1);
    return page_from<MonthlyUse>(rows, limits::page_items, [&] {
      return MonthlyUse{rows.text(1),      rows.text(2),    rows.text(3),
                        {rows.integer(4)}, rows.integer(5), rows.integer(6)};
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
      if (const auto at = books.store.integer(
              "SELECT max(at) FROM last_use WHERE site = $1 AND $2 IN ('', tenant)", site,
              seen.tenant))
        chain.last_use = from_unix(*at);
      if (seen.tenant.empty()) continue;
      const std::string last = record_at(books, site, *own).value();
      // One that was set aside cannot be read.
      if (const auto record = peek_usage(last)) chain.head = {record->tenant_seq, sha256_hex(last)};
    }
    return chains;
  });
}

}  // namespace spillway::ledger

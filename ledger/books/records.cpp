// Reading the sites' chains of signed usage records.
#include <fmt/core.h>

#include "core/base/text.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

// A page's cursor is "SITE.SEQ".
struct Place {
  std::string site;
  std::int64_t seq = 0;
};

Result<Place> place_in(const std::string& cursor, const std::string& only_site) {
  if (cursor.empty()) return Place{only_site};
  const std::size_t dot = cursor.find('.');
  const auto seq = parse_integer(cursor.substr(dot + 1));
  const std::string site = cursor.substr(0, dot);
  if (dot == std::string::npos || !seq || (!only_site.empty() && site != only_site)) {
    return bad_cursor(cursor);
  }
  return Place{site, *seq};
}

// An empty `tenant` or `only_site` stands for all.
Page<std::string> records_from(Store& store, const Place& after, const std::string& tenant,
                               const std::string& only_site, const Periods& periods = {}) {
  const std::string last_site = only_site.empty() ? "~" : only_site;  // Past every name.
  auto rows = tenant.empty()
                  ? store.database.query(
                        "SELECT site || '.' || seq, signed FROM records"
                        " WHERE (site, seq) > (?, ?) AND site <= ? AND period BETWEEN ? AND ?"
                        " ORDER BY site, seq",
                        after.site, after.seq, last_site, periods.first, periods.last)
                  : store.database.query(
                        "SELECT site || '.' || seq, signed FROM records WHERE tenant = ?"
                        " AND (site, seq) > (?, ?) AND site <= ? AND period BETWEEN ? AND ?"
                        " ORDER BY site, seq",
                        tenant, after.site, after.seq, last_site, periods.first, periods.last);
  return page_from<std::string>(rows, limits::page_items, [&] { return rows.text(1); });
}

}  // namespace

std::optional<std::string> record_at(Store& store, const std::string& site, std::int64_t seq) {
  auto row =
      store.database.query("SELECT signed FROM records WHERE site = ? AND seq = ?", site, seq);
  return row.next() ? std::optional{row.text(0)} : std::nullopt;
}

ChainHead chain_head(Store& store, const std::string& site) {
  auto row = store.database.query(
      "SELECT seq, signed FROM records WHERE site = ? ORDER BY seq DESC LIMIT 1", site);
  return row.next() ? ChainHead{row.integer(0), sha256_hex(row.text(1))} : ChainHead{};
}

Result<std::vector<std::string>> Books::records_after(const std::string& site, std::int64_t seq) {
  heard_from(*store_, site);
  return store_->database.read([&]() -> Result<std::vector<std::string>> {
    return records_from(*store_, {site, seq}, "", site).items;
  });
}

Result<UsageQuery> within_sight(const Party& viewer, UsageQuery query) {
  if (viewer.role == Role::admin) return query;
  std::string& own = viewer.role == Role::site ? query.site : query.tenant;
  if (!own.empty() && own != viewer.name) {
    return fail(Reason::forbidden,
                fmt::format("a {0}'s key reads only that {0}'s records", name_of(viewer.role)));
  }
  own = viewer.name;
  return query;
}

Result<Page<std::string>> Books::usage(const Party& viewer, const UsageQuery& query,
                                       const std::string& after) {
  const auto seen = within_sight(viewer, query);
  if (!seen) return fail(seen.error());
  const auto place = place_in(after, seen->site);
  if (!place) return fail(place.error());
  const auto periods = parse_periods(seen->periods);
  if (!periods) return fail(periods.error());
  return store_->database.read([&]() -> Result<Page<std::string>> {
    for (const auto& [role, name] :
         {std::pair{Role::site, query.site}, {Role::tenant, query.tenant}}) {
      if (auto known = name.empty() ? Party{} : party_named(*store_, role, name); !known)
        return fail(known.error());
    }
    return records_from(*store_, *place, seen->tenant, seen->site, *periods);
  });
}

}  // namespace spillway::ledger

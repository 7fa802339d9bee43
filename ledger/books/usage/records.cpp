#include "ledger/books/usage/records.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/pages.hpp"
#include "ledger/books/parties/parties.hpp"
#include "ledger/books/sites/sites.hpp"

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
Page<std::string> records_from(BooksState& books, const Place& after, const std::string& tenant,
                               const std::string& only_site, const Periods& periods = {}) {
  const std::string last_site = only_site.empty() ? "~" : only_site;  // Past every name.
  auto rows =
      tenant.empty()
          ? books.store.query(
                "SELECT site || '.' || seq, signed FROM records"
                " WHERE (site, seq) > ($1, $2) AND site <= $3 AND period BETWEEN $4 AND $5"
                " ORDER BY site, seq LIMIT $6",
                after.site, after.seq, last_site, periods.first, periods.last,
                limits::page_items + 1)
          : books.store.query(
                "SELECT site || '.' || seq, signed FROM records"
                " WHERE tenant = $1 AND (site, seq) > ($2, $3) AND site <= $4 AND period BETWEEN $5"
                " AND $6 ORDER BY site, seq LIMIT $7",
                tenant, after.site, after.seq, last_site, periods.first, periods.last,
                limits::page_items + 1);
  return page_from<std::string>(rows, limits::page_items, [&] { return rows.text(1); });
}

}  // namespace

std::optional<std::string> record_at(BooksState& books, const std::string& site, std::int64_t seq) {
  auto row =
      books.store.query("SELECT signed FROM records WHERE site = $1 AND seq = $2", site, seq);
  return row.next() ? std::optional{row.text(0)} : std::nullopt;
}

ChainHead chain_head(BooksState& books, const std::string& site) {
  auto row = books.store.query(
      "SELECT seq, signed FROM records WHERE site = $1 ORDER BY seq DESC LIMIT 1", site);
  return row.next() ? ChainHead{row.integer(0), sha256_hex(row.text(1))} : ChainHead{};
}

Result<std::vector<std::string>> Books::records_after(const std::string& site, std::int64_t seq) {
  heard_from(*state_, site);
  return state_->store.read([&]() -> Result<std::vector<std::string>> {
    return records_from(*state_, {site, seq}, "", site).items;
  });
}

Result<UsageQuery> narrowed_to(const Party& viewer, UsageQuery query) {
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
  const auto seen = narrowed_to(viewer, query);
  if (!seen) return fail(seen.error());
  const auto place = place_in(after, seen->site);
  if (!place) return fail(place.error());
  const auto periods = parse_periods(seen->periods);
  if (!periods) return fail(periods.error());
  return state_->store.read([&]() -> Result<Page<std::string>> {
    for (const auto& [role, name] :
         {std::pair{Role::site, query.site}, {Role::tenant, query.tenant}}) {
      if (auto known = name.empty() ? Party{} : party_named(*state_, role, name); !known)
        return fail(known.error());
    }
    return records_from(*state_, *place, seen->tenant, seen->site, *periods);
  });
}

}  // namespace spillway::ledger

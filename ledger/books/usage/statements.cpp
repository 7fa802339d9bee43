#include "ledger/books/usage/statements.hpp"

#include <fmt/format.h>

#include "core/base/text.hpp"
#include "core/billing/statement.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/pages.hpp"
#include "ledger/books/parties/keys.hpp"
#include "ledger/books/sites/sites.hpp"
#include "ledger/books/usage/records.hpp"

namespace spillway::ledger {
namespace {

// What places a statement among the others, whatever else a newer site has put into it.
struct StatementPlace {
  std::string site;
  std::int64_t seq = 0;
  std::string tenant;
  std::string period;
};

void describe(Json& json, StatementPlace& place) {
  json.field("site", place.site);
  json.field("seq", place.seq);
  json.field("tenant", place.tenant);
  json.field("period", place.period);
  if (!start_of_period(place.period)) json.refuse("has a period that is no month");
}

Result<StatementPlace> place_of(const std::string& compact, const Lineage& keys) {
  if (const auto read = peek_statement(compact); read || read.error().reason != Reason::invalid) {
    const auto opened = open_statement(compact, keys);
    if (!opened) return fail(opened.error());
    return StatementPlace{opened->site, opened->seq, opened->summary.tenant,
                          opened->summary.period};
  }
  const auto payload = verify_among(keys, Signed::statement, compact);
  return payload ? from_json<StatementPlace>(*payload) : fail(payload.error());
}

}  // namespace

std::int64_t statement_count(BooksState& books, const std::string& site) {
  return books.store.integer("SELECT max(seq) FROM statements WHERE site = $1", site).value_or(0);
}

std::string closed_through(BooksState& books, const std::string& site) {
  return first_column(books.store.query("SELECT closed_through FROM sites WHERE name = $1", site))
      .at(0);
}

Result<bool> take_statement(BooksState& books, const std::string& site,
                            const std::string& compact) {
  const auto statement = place_of(compact, keys_of(books, site));
  if (!statement) return fail(as_bad_document("a statement", statement.error()));
  if (statement->site != site) {
    return fail(Reason::invalid, fmt::format("a statement of site '{}' names site {}", site,
                                             in_quotes(statement->site)));
  }
  if (books.store.integer("SELECT 1 FROM statements WHERE site = $1 AND seq = $2 AND signed = $3",
                          site, statement->seq, compact))
    return false;
  if (statement->seq != statement_count(books, site) + 1) {
    return fail(Reason::out_of_sequence,
                fmt::format("statement {} does not follow the ledger's last", statement->seq),
                "the ledger or the site's journal may have been restored from a backup");
  }
  books.store.run(
      "INSERT INTO statements (site, seq, tenant, period, signed) VALUES ($1, $2, $3, $4, $5)",
      site, statement->seq, statement->tenant, statement->period, compact);
  books.store.run("UPDATE sites SET closed_through = $1 WHERE name = $2 AND closed_through < $1",
                  statement->period, site);
  return true;
}

Result<std::vector<std::string>> Books::statements_after(const std::string& site,
                                                         std::int64_t seq) {
  heard_from(*state_, site);
  return state_->store.read([&]() -> Result<std::vector<std::string>> {
    return first_column(state_->store.query(
        "SELECT signed FROM statements WHERE site = $1 AND seq > $2 ORDER BY seq LIMIT $3", site,
        seq, limits::page_statements));
  });
}

Result<Page<std::string>> Books::statements(const Party& viewer, const UsageQuery& query,
                                            const std::string& after) {
  const auto seen = narrowed_to(viewer, query);
  if (!seen) return fail(seen.error());
  const auto periods = parse_periods(seen->periods);
  if (!periods) return fail(periods.error());
  const auto before = number_in_cursor(after, std::numeric_limits<std::int64_t>::max());
  if (!before) return fail(before.error());
  return state_->store.read([&]() -> Result<Page<std::string>> {
    auto rows = state_->store.query(
        "SELECT id, signed FROM statements"
        " WHERE id < $1 AND $2 IN ('', site) AND $3 IN ('', tenant) AND period BETWEEN $4"
        " AND $5 ORDER BY id DESC LIMIT $6",
        *before, seen->site, seen->tenant, periods->first, periods->last,
        limits::page_statements + 1);
    return page_from<std::string>(rows, limits::page_statements, [&] { return rows.text(1); });
  });
}

Result<std::string> Books::statement(const Party& viewer, const std::string& site,
                                     std::int64_t seq) {
  const auto seen = narrowed_to(viewer, {site});
  if (!seen) return fail(seen.error());
  return state_->store.read([&]() -> Result<std::string> {
    auto row = state_->store.query(
        "SELECT signed FROM statements WHERE site = $1 AND seq = $2 AND $3 IN ('', tenant)", site,
        seq, seen->tenant);
    if (row.next()) return row.text(0);
    return fail(Reason::not_found, "there is no such statement for this key",
                "'spillway statements' lists yours");
  });
}

}  // namespace spillway::ledger

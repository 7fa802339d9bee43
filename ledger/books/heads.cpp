// The latest heads that sites have signed of their chains.
#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/billing/signed_head.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {

// One that is of no use is left out, so that it holds up no report.
void take_head(Store& store, const std::string& site, const std::string& compact) {
  const auto head = open_head(compact, keys_of(store, site));
  if (!head || head->site != site ||
      !(head->tenant.empty() || party_named(store, Role::tenant, head->tenant)))
    return;
  store.database.run(
      "INSERT INTO heads VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET seq = ?3, signed = ?4 "
      "WHERE seq <= ?3",
      site, head->tenant, head->last.seq, compact);
}

Result<HeadAnswer> Books::head(const Party& viewer, const UsageQuery& query) {
  const auto seen = within_sight(viewer, query);
  if (!seen) return fail(seen.error());
  return store_->database.read([&]() -> Result<HeadAnswer> {
    const auto heads = first_column(store_->database.query(
        "SELECT signed FROM heads WHERE ?1 IN ('', site) AND tenant = ?2 LIMIT 2", seen->site,
        seen->tenant));
    if (heads.size() == 1) return HeadAnswer{heads.front()};
    if (!heads.empty())
      return fail(Reason::invalid, "each site signs a head of its own", "name one with --site");
    return fail(Reason::not_found, "no site has signed a head for these records",
                "a site does so with its first record, unless its spillwayd is older than 0.2.0");
  });
}

}  // namespace spillway::ledger

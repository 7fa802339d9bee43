#include "ledger/books/usage/heads.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/billing/signed_head.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/parties/keys.hpp"
#include "ledger/books/parties/parties.hpp"
#include "ledger/books/usage/records.hpp"

namespace spillway::ledger {

// One that is of no use is left out, so that it holds up no report.
void take_head(BooksState& books, const std::string& site, const std::string& compact) {
  const auto head = open_head(compact, keys_of(books, site));
  if (!head || head->site != site ||
      !(head->tenant.empty() || party_named(books, Role::tenant, head->tenant)))
    return;
  books.store.run(
      "INSERT INTO heads (site, tenant, seq, signed) VALUES ($1, $2, $3, $4)"
      " ON CONFLICT (site, tenant) DO UPDATE SET seq = $3, signed = $4 WHERE heads.seq <= $3",
      site, head->tenant, head->last.seq, compact);
}

Result<HeadAnswer> Books::head(const Party& viewer, const UsageQuery& query) {
  const auto seen = narrowed_to(viewer, query);
  if (!seen) return fail(seen.error());
  return state_->store.read([&]() -> Result<HeadAnswer> {
    const auto heads = first_column(state_->store.query(
        "SELECT signed FROM heads WHERE $1 IN ('', site) AND tenant = $2 LIMIT 2", seen->site,
        seen->tenant));
    if (heads.size() == 1) return HeadAnswer{heads.front()};
    if (!heads.empty())
      return fail(Reason::invalid, "each site signs a head of its own", "name one with --site");
    return fail(Reason::not_found, "no site has signed a head for these records",
                "a site does so with its first record, unless its spillwayd is older than 0.2.0");
  });
}

}  // namespace spillway::ledger

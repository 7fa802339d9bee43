// The ledger only keeps what a tenant has signed, for the sites that invoice it.
#include <fmt/core.h>

#include "core/billing/legal_entity.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/parties/keys.hpp"
#include "ledger/books/parties/parties.hpp"

namespace spillway::ledger {

Result<void> keep_billing_details(BooksState& books, const Party& tenant,
                                  const std::string& compact) {
  const auto opened = open_billing_details(compact, {tenant.key}, books.id, tenant.name);
  if (!opened) return fail(as_bad_document("the billing details", opened.error()));
  books.store.run("UPDATE parties SET billing_details = $1 WHERE name = $2", compact, tenant.name);
  return {};
}

Result<void> Books::set_billing_details(const Party& tenant, const std::string& compact) {
  return state_->store.write([&] { return keep_billing_details(*state_, tenant, compact); });
}

Result<SignedDetails> Books::billing_details(const Party& viewer, const std::string& tenant) {
  BooksState& books = *state_;
  return books.store.read([&]() -> Result<SignedDetails> {
    const bool has_billed =
        viewer.role == Role::site &&
        books.store.integer("SELECT max(seq) FROM records WHERE tenant = $1 AND site = $2", tenant,
                            viewer.name) &&
        books.store.integer(
            "SELECT id FROM jobs WHERE tenant = $1 AND site = $2 ORDER BY id DESC LIMIT 1", tenant,
            viewer.name);
    if (viewer.role != Role::admin && viewer.name != tenant && !has_billed) {
      return fail(Reason::not_found,
                  "a tenant's billing details are only for the sites that have run its jobs");
    }
    if (const auto known = party_named(books, Role::tenant, tenant); !known)
      return fail(known.error());
    return SignedDetails{
        first_column(
            books.store.query("SELECT billing_details FROM parties WHERE name = $1", tenant))
            .at(0),
        handovers_of(books, tenant)};
  });
}

}  // namespace spillway::ledger

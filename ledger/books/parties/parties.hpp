// Sites and tenants. They share one set of names, and each key is one party's.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

Result<void> enrol(BooksState& books, const Party& party);
// For a tenant that a restore has lost. It can call once the admin has added it again.
Result<void> enrol_unconfirmed(BooksState& books, const std::string& tenant, const PublicKey& key);
// The values of the column `revoked`.
inline constexpr std::int64_t key_revoked = 1;
inline constexpr std::int64_t key_unconfirmed = 2;
Result<Party> party_named(BooksState& books, Role role, const std::string& name);
Result<Party> party_named(BooksState& books, const std::string& name);
Result<void> keep_billing_details(BooksState& books, const Party& tenant,
                                  const std::string& compact);

}  // namespace spillway::ledger

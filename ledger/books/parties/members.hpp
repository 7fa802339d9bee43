// The keys that tenants grant to their members and workflows.
#pragma once

#include "core/request/grant.hpp"
#include "ledger/books/state.hpp"

namespace spillway::ledger {

struct GrantRow {
  std::int64_t number = 0;
  std::optional<std::int64_t> head;
  std::string compact;
  Grant grant;
  bool revoked = false;
  Money held;
  Money paid;
  std::int64_t open_jobs = 0;
};
GrantRow grant_numbered(BooksState& books, std::int64_t number);
// From the tenant to this key, and empty if it is nobody's grant. It fails if one has ended.
Result<std::vector<GrantRow>> grants_to(BooksState& books, const PublicKey& key);
// The grant to the key that signed a job, and then that of the member who issued it.
std::vector<GrantRow> grants_over(BooksState& books, std::optional<std::int64_t> signer);
Party party_of(BooksState& books, const std::vector<GrantRow>& grants);
Result<void> add_grant(BooksState& books, const std::string& compact,
                       std::optional<std::int64_t> issuer = {},
                       std::optional<std::int64_t> head = {});

// What jobs take of a grant.
struct GrantUse {
  Money held;
  Money paid;
  std::int64_t open_jobs = 0;
};
// Adds it to the grant of the key that signed a job, and to that of the member who issued that.
void count_against_grants(BooksState& books, std::int64_t signer, const GrantUse& change);

}  // namespace spillway::ledger

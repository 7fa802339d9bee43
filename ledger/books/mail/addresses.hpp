// Mail goes only to an address whose owner has given the tenant the code that was sent there.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

// `member` is empty for the tenant's own.
std::vector<std::string> confirmed_addresses(BooksState& books, const std::string& tenant,
                                             const std::string& member);

}  // namespace spillway::ledger

// Reports of a newer site that this version cannot read. They hold up no other, and each start of
// the ledger tries them again.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

void set_aside(BooksState& books, const std::string& site, std::int64_t report,
               const Unreadable& what, const Digest& about);
void retry_set_aside(BooksState& books);

}  // namespace spillway::ledger

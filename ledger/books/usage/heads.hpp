// The latest heads that sites have signed of their chains.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

void take_head(BooksState& books, const std::string& site, const std::string& compact);

}  // namespace spillway::ledger

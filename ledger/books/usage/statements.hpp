// The statements with which sites close their months.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

std::int64_t statement_count(BooksState& books, const std::string& site);
std::string closed_through(BooksState& books, const std::string& site);
// Whether it is new.
Result<bool> take_statement(BooksState& books, const std::string& site, const std::string& compact);

}  // namespace spillway::ledger

// Mail is written in the commit of what it tells of, and stays until the mail server has taken it.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

void add_message(BooksState& books, const std::string& address, std::string_view subject,
                 std::string_view body);

}  // namespace spillway::ledger

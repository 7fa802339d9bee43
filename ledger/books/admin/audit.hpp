// The log of the admin's acts.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

void note_act(BooksState& books, std::string act, std::string subject, std::string detail);
// At a start, if it is not the last that the log has.
void note_admin_key(BooksState& books);
// Without the blanks around it.
Result<std::string> reason_in(std::string_view text);

}  // namespace spillway::ledger

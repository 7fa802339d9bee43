// What the admin sees of the parties, and their suspension.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

void save_contacts(BooksState& books);  // It writes once a minute.
Result<void> check_not_suspended(const Party& party);

}  // namespace spillway::ledger

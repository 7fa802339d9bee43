// The copies of tasks' output that sites push, and tenants' reads of them.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

void forget_log_watches(BooksState& books);

}  // namespace spillway::ledger

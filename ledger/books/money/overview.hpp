// The books as an accountant reads them: by month, by day and line by line.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

void add_daily_use(BooksState& books, const UsageRecord& record, Money settled);

}  // namespace spillway::ledger

// Moves the money for one usage record. No record is refused for its amount: what escrow does not
// cover is booked as unpaid.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

void settle(BooksState& books, UsageRecord record);

}  // namespace spillway::ledger

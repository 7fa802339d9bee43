// What the sites have billed, added up by day as it is settled, so that a chart reads no record.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

// `billed` is what the books took of the record, whether it was paid or not.
void add_to_sums(BooksState& books, const UsageRecord& record, Money billed);

// Adds all records up anew, if a migration has asked for that.
void renew_sums(BooksState& books);

}  // namespace spillway::ledger

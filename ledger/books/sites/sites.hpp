// What sites offer, and whether they are still there.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

// Outside a transaction, so that a call that fails still counts.
void heard_from(BooksState& books, const std::string& site);
void doubt_saved_silences(BooksState& books);  // After a transaction that has failed.
bool is_online(BooksState& books, const std::string& site);
// A sentence for a tenant, if the site is offline or not working.
std::string trouble_at(BooksState& books, const std::string& site);
Millis silence_of(BooksState& books, const std::string& site);
Result<const Offering*> offering_of(BooksState& books, const std::string& site);

}  // namespace spillway::ledger

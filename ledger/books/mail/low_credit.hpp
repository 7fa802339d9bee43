// A tenant is told once when its credit falls below a tenth of what it had after its last payment.
// What open jobs hold counts as credit, since most of it comes back.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

void note_payment(BooksState& books, const std::string& tenant);
void mail_if_credit_is_low(BooksState& books, const std::string& tenant);

}  // namespace spillway::ledger

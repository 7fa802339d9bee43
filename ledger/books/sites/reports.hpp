// Takes in a site's outbox, by the rules of `Market::report`.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

std::int64_t last_report_of(BooksState& books, const std::string& site);

void take_status(BooksState& books, const std::string& site, const StatusReport& report);

}  // namespace spillway::ledger

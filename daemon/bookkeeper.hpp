// Closes months and credits jobs, on the operator's order.
//
// A close has two steps. The first only stops more records from being billed in the month. The
// command line then adds the month up from the journal, which can take a while, and has each sum
// signed. Either step may be repeated.
#pragma once

#include "daemon/admin/command.hpp"
#include "daemon/market_link.hpp"

namespace spillway {

// Returns what to tell the operator.
Result<std::string> keep_books(Context& context, MarketLink& link, const AdminCommand& command);

}  // namespace spillway

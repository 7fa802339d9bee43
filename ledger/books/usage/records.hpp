// Reading the sites' chains of signed usage records.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

ChainHead chain_head(BooksState& books, const std::string& site);
std::optional<std::string> record_at(BooksState& books, const std::string& site, std::int64_t seq);

// Narrows the query to what the viewer may see.
Result<UsageQuery> narrowed_to(const Party& viewer, UsageQuery query);

}  // namespace spillway::ledger

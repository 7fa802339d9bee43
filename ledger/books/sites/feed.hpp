// Each site's durable list of what it has to act on. A cursor is "POSITION.MARK".
#pragma once

#include "ledger/books/jobs/job_rows.hpp"
#include "ledger/books/state.hpp"

namespace spillway::ledger {

void add_to_feed(BooksState& books, FeedKind kind, const JobRow& job, TaskIndex task = 0);
void announce_handover(BooksState& books, const std::string& tenant);
Result<std::int64_t> feed_position(BooksState& books, const std::string& site,
                                   const std::string& cursor);
void prune_feeds(BooksState& books);

}  // namespace spillway::ledger

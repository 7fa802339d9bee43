// The mail that --mail-type asks for. A job or a whole array sends at most one message for its
// start, one for its first requeue and one for its end.
#pragma once

#include "ledger/books/jobs/job_rows.hpp"
#include "ledger/books/state.hpp"

namespace spillway::ledger {

void add_mail_wish(BooksState& books, std::int64_t job, const MailWish& wish);
std::optional<MailWish> mail_wish_of(BooksState& books, std::int64_t job);

// After each change of its status.
void mail_news_of(BooksState& books, const JobRow& job);

}  // namespace spillway::ledger

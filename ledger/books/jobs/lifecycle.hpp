// A job's changes of state, and the endings that the ledger decides itself.
#pragma once

#include "ledger/books/jobs/job_rows.hpp"
#include "ledger/books/state.hpp"

namespace spillway::ledger {

bool may_be_at_site(BooksState& books, const JobRow& job);
void add_event(BooksState& books, std::int64_t job, const Event& event);
// Saves the job. A final status frees its escrow.
// A head that has not completed takes its children with it.
void change_status(BooksState& books, JobRow& job, Status status, Timestamp at);

}  // namespace spillway::ledger

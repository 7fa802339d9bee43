// Changes to a job. The ledger holds a proposal's extra escrow, and the job's site decides.
#pragma once

#include "ledger/books/jobs/job_rows.hpp"

namespace spillway::ledger {

// The signed texts, each empty if there is none.
std::string amendment_in_force(BooksState& books, std::int64_t job);
std::string proposal_of(BooksState& books, std::int64_t job);

std::optional<AmendmentState> last_amendment(BooksState& books, const JobRow& job);

void take_verdict(BooksState& books, JobRow& job, const AmendmentVerdict& verdict, Timestamp at);

}  // namespace spillway::ledger

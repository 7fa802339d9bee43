// The market's share of what a job pays, which comes out of the site's earnings.
#pragma once

#include "ledger/books/jobs/job_rows.hpp"

namespace spillway::ledger {

// For a change of `job.paid` by `gain`, before it is made. The fee follows the job's total, so a
// credit gives back just what was taken for it.
void book_fee(BooksState& books, const JobRow& job, Money gain, std::int64_t seq,
              const std::string& period);

}  // namespace spillway::ledger

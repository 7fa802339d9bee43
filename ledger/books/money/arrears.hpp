// Paying for jobs whose escrow a restore has lost. They draw on the tenant's free credit, and what
// that does not cover is collected when the admin books the lost payments again.
#pragma once

#include "ledger/books/jobs/job_rows.hpp"
#include "ledger/books/state.hpp"

namespace spillway::ledger {

void draw_escrow(BooksState& books, JobRow& job, Money amount);
void add_arrears(BooksState& books, JobRow& job, const UsageRecord& record, Money unpaid);
void collect_arrears(BooksState& books);
// Gives the tenant's free credit to its arrears and uncovered jobs, before anything else takes it.
void cover_jobs(BooksState& books, const std::string& tenant);

}  // namespace spillway::ledger

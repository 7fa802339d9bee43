// Credits that a site gave after its earnings were paid out. The ledger does not have that money,
// so the tenant can spend it only once the site has earned it again, the oldest debt first.
#pragma once

#include "ledger/books/jobs/job_rows.hpp"
#include "ledger/books/state.hpp"

namespace spillway::ledger {

void add_debt(BooksState& books, const JobRow& job, Money amount);
// Puts up to `amount` of what the site owes on this job into its escrow, for a charge that follows.
void offset_debt(BooksState& books, JobRow& job, Money amount);
void cover_debts(BooksState& books, const std::string& site);

}  // namespace spillway::ledger

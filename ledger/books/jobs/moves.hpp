// A job that has not started in time goes to the next site for which its tenant has signed it. It
// leaves a site only if that has vouched that it can never start there, or cannot have fetched it.
//
// The books may have been put back to before a move. So after each start of the ledger, a job whose
// time to move had come is given to no new site until each of its later ones has been heard from.
#pragma once

#include "ledger/books/jobs/job_rows.hpp"
#include "ledger/books/state.hpp"

namespace spillway::ledger {

// Whether the requests are one job for several sites.
Result<void> check_moves(const OpenedPosting& posting);
void add_moves(BooksState& books, std::int64_t job, const OpenedPosting& posting);
void add_moves_to(BooksState& books, const JobRow& job, Job& document);
void drop_moves(BooksState& books, std::int64_t job);

// For a job that is to be changed, or that another is to depend on.
Result<void> keep_at_site(BooksState& books, const JobRow& job, std::string_view why,
                          ReasonCode code);

// Its site has withdrawn it. Returns whether it had a site left to go to.
bool move_on(BooksState& books, JobRow& job);

bool holds_move(BooksState& books, std::int64_t job, const std::string& signed_request);

// Whether a request that a site hands back is this job's at an earlier or a later site. The job
// then stands at the later of the two.
bool take_back_move(BooksState& books, JobRow& job, const OpenedRequest& returned);

void doubt_moves(BooksState& books);
bool is_withheld(BooksState& books, std::int64_t job);
void move_due_jobs(BooksState& books);

}  // namespace spillway::ledger

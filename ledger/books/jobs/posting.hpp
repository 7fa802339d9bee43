// Turns a tenant's signed request into a job with its ceiling in escrow.
#pragma once

#include "ledger/books/parties/members.hpp"
#include "ledger/books/state.hpp"

namespace spillway::ledger {

std::int64_t next_job_id(BooksState& books);
struct NewJob {
  std::int64_t id = 0;
  std::string request_id;
  Timestamp posted_at;
  Money escrow;  // The rest of the ceiling is uncovered.
  bool on_hold = false;
  Labels labels;
};
Result<Job> add_job(BooksState& books, const OpenedRequest& opened,
                    const std::optional<GrantRow>& signer, const NewJob& new_job);

}  // namespace spillway::ledger

// Bounds what one tenant can make the ledger keep.
#pragma once

#include "ledger/books/jobs/job_rows.hpp"
#include "ledger/books/state.hpp"

namespace spillway::ledger {

inline std::int64_t weight_of_request(std::string_view text) {
  return std::ssize(text) + limits::row_bytes;
}

// To what the job and its tenant take up. It is negative for what has been dropped.
void add_kept_bytes(BooksState& books, std::int64_t job, std::int64_t bytes);
// Drops the requests and logs of the tenant's oldest ended jobs, as far as that is needed.
Result<void> make_room(BooksState& books, const std::string& tenant, std::int64_t bytes);
Result<void> check_free_rows(BooksState& books, const std::string& tenant);
void count_free_rows(BooksState& books, const std::string& tenant, std::int64_t rows);
void release_unstarted(BooksState& books, const JobRow& job);
void drop_logs(BooksState& books, std::int64_t job);  // For one that never ran, and has few.
void drop_old_logs(BooksState& books);

}  // namespace spillway::ledger

// The state and cost of each task. A job that is no array is its own task 0.
#pragma once

#include "ledger/books/jobs/job_rows.hpp"
#include "ledger/books/state.hpp"

namespace spillway::ledger {

bool has_task(BooksState& books, const JobRow& job, TaskIndex task);
Task task_of(BooksState& books, const JobRow& job, TaskIndex task);
void change_task_status(BooksState& books, const JobRow& job, TaskIndex task, const Status& status);
void add_task_cost(BooksState& books, const JobRow& job, TaskIndex task, Money amount);

}  // namespace spillway::ledger

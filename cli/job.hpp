// What the commands about a job share.
#pragma once

#include "cli/connection.hpp"

namespace spillway::cli {

// "12", or "12_7" for a task of an array.
struct JobName {
  std::string id;
  std::optional<TaskIndex> task;
};
Result<JobName> parse_job_name(std::string_view text);

// Fails unless the job is an array that has this task.
void require_task(const ledger::Job& job, TaskIndex task);
ledger::Task find_task(ledger::Client& client, const ledger::Job& job, TaskIndex task);

// 0 if the job completed; else its exit code, or 1 if that is 0 or unknown.
int exit_status_of(const Status& status);

// Waits through outages for the job's end, reports it, and returns `exit_status_of` it.
int await_job(ledger::Client& client, const std::string& id, bool json);

}  // namespace spillway::cli

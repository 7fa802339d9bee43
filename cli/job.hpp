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

std::string to_string(const JobName& name);

// Has the fields of a job that apply to a task.
struct NamedTask {
  std::string id;
  ledger::Task task;
};
void describe(Json& json, NamedTask& shown);

// 0 if the job completed; else its exit code, or 1 if that is 0 or unknown.
int exit_status_of(const Status& status);

// Waits through outages for the end of a job or task, reports it, and returns `exit_status_of` it.
int await_job(ledger::Client& client, const JobName& name, bool json);

}  // namespace spillway::cli

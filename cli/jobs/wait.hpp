// A job's end, as an exit status.
#pragma once

#include "cli/jobs/job_name.hpp"

namespace spillway::cli {

// 0 if the job completed; else its exit code, or 1 if that is 0 or unknown.
int exit_status_of(const Status& status);

// Waits through outages for the end of a job or task, reports it, and returns `exit_status_of` it.
int await_job(ledger::Client& client, const JobName& name, bool json);

}  // namespace spillway::cli

#pragma once

#include "cli/jobs/job_name.hpp"

namespace spillway::cli {

// Copies a job's output and error to ours, until it has ended.
void follow_logs(ledger::Client& client, const JobName& name);

}  // namespace spillway::cli

// The tasks of an array, and how they have fared.
#pragma once

#include "cli/jobs/job_name.hpp"

namespace spillway::cli {

// In the order of their indexes. None for a job that is no array.
std::vector<ledger::Task> tasks_of(ledger::Client& client, const ledger::Job& job);

// "57 completed, 3 failed"
std::string counts_of(const std::vector<ledger::Task>& tasks);

// Each with the last line of its output. It is empty if none has failed.
std::string failed_tasks(ledger::Client& client, const ledger::Job& job,
                         const std::vector<ledger::Task>& tasks);

Table table_of(const std::vector<ledger::Task>& tasks);

}  // namespace spillway::cli

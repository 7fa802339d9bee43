// Changes a job that has been posted.
#pragma once

#include "adapters/sbatch/sbatch.hpp"
#include "cli/jobs/job_name.hpp"

namespace spillway::cli {

struct JobChange {
  sbatch::CommandLine line;  // With our own options too.
  std::optional<std::int64_t> throttle;
  std::int64_t more_minutes = 0;  // Than it has now, or fewer.
};

// Reads sbatch's options and those of `spillway update`, with no job's id among them.
JobChange read_change(const std::vector<std::string>& words);

// Returns the job once its site has taken the change, and throws a `Failure` if it has not.
ledger::Job change_job(const JobName& name, const JobChange& change);

}  // namespace spillway::cli

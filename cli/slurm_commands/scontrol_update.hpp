// scontrol update, for jobs.
#pragma once

#include "cli/slurm_commands/commands.hpp"

namespace spillway::cli::slurm_commands {

// The words are those after "update", such as "JobId=12" and "TimeLimit=+30".
int update_jobs(const Words& words);

}  // namespace spillway::cli::slurm_commands

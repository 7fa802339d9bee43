// What a job inherits when a workflow's head submits it.
#pragma once

#include "cli/submit/job_draft.hpp"

namespace spillway::cli::slurm_commands {

// As `read_draft`. In a head the job also gets the folder and the variables, as it would on Slurm.
JobDraft read_inheriting_draft(sbatch::CommandLine line);

}  // namespace spillway::cli::slurm_commands

// Takes srun's input to its batch job, in numbered parts. A part is safe to send again, so a break
// loses none of it, and input that nobody types holds no stream open.
#pragma once

#include "cli/submit/job_draft.hpp"

namespace spillway::cli::slurm_commands {

bool may_have_input();

// Gives the draft a script that runs srun on that input.
void expect_input(JobDraft& draft);

// On a thread of its own, until the input or the process ends.
void feed_input(const Arguments& options, const std::string& id);

}  // namespace spillway::cli::slurm_commands

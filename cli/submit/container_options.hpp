// The options of `submit` that concern a job's images.
#pragma once

#include "cli/submit/job_draft.hpp"

namespace spillway::cli {

std::vector<Parameter> container_parameters();

// With --entrypoint, the words that would name a script and its arguments are the image's
// arguments.
sbatch::Submission read_entrypoint_job(const Arguments& options, sbatch::CommandLine line,
                                       const sbatch::Environment& variables);

// --image, --workdir and --pull-secret.
void read_container_options(JobDraft& draft, const sbatch::Environment& variables);

}  // namespace spillway::cli

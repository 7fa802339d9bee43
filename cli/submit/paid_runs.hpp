// How many full runs a job's ceiling pays for. A job that goes on from a checkpoint needs several.
#pragma once

#include "cli/submit/job_draft.hpp"

namespace spillway::cli {

// From --runs or SBATCH_RUNS. A --ceiling or --max-cost takes their place.
void read_runs(JobDraft& draft);

// A workflow's job that may checkpoint gets further runs out of the budget, while that has room.
void add_runs_from_budget(Quote& quote, JobDraft& draft, ledger::Client& client);

}  // namespace spillway::cli

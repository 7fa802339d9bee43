// How many full runs a job's ceiling pays for. A job that goes on from a checkpoint needs several.
#pragma once

#include "cli/submit/job_draft.hpp"

namespace spillway::cli {

// From --runs or SBATCH_RUNS.
std::optional<std::int64_t> read_runs(const Arguments& options);

// A workflow's job that may checkpoint gets further runs out of the budget, while that has room.
std::int64_t runs_for(JobDraft& draft, const Quote& quote, ledger::Client& client,
                      const std::optional<ledger::Party>& caller);

Money ceiling_for(const Quote& quote, std::int64_t runs);

}  // namespace spillway::cli

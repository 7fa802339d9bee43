// A job that only keeps its nodes, for commands that come through streams. It ends when it is told
// an exit status, or once no stream has been open for a while.
#pragma once

#include <csignal>

#include "cli/slurm_commands/commands.hpp"
#include "cli/submit/job_draft.hpp"

namespace spillway::cli::slurm_commands {

// Names the allocation to the commands that salloc runs.
inline constexpr const char* allocation_variable = "SPILLWAY_ALLOCATION_ID";

// Where a command inside the job writes the status with which that is to end.
inline constexpr std::string_view status_file = "\"$SPILLWAY_SCRATCH/status\"";

Parameter linger_option();

// Gives the draft the script of such a job.
void make_allocation(JobDraft& draft);

// From here on the signals that end a command wait for `cancel_on`, so that none can come between
// the posting of a job and its id.
sigset_t hold_back_endings();
// On a thread of its own, the first for which `is_meant` holds cancels the job and ends the
// process.
void cancel_on(
    sigset_t endings, const Arguments& options, const std::string& id,
    const std::function<bool(int)>& is_meant = [](int) { return true; });
void cancel(const Arguments& options, const std::string& id);

}  // namespace spillway::cli::slurm_commands

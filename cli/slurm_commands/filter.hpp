// The options by which Slurm's commands pick jobs. A name selects a job if its submit was given
// that name, or if the site has mapped it to that one.
#pragma once

#include "cli/slurm_commands/queue.hpp"

namespace spillway::cli::slurm_commands {

// Drops the entries that the options rule out.
void apply_filters(std::vector<QueueEntry>& entries, const Arguments& arguments, Queue& queue);

}  // namespace spillway::cli::slurm_commands

// What only the site's Slurm knows of a workflow's head: its nodes, its paths and its steps.
#pragma once

#include "cli/slurm_commands/queue.hpp"

namespace spillway::cli::slurm_commands {

// Whether this runs in a head, and is asked about that job alone.
bool names_own_head(const std::vector<Selection>& selections);

// In a head this process becomes the command that any other job has. Elsewhere it returns.
void hand_to_site(const std::string& command, const Words& words);

}  // namespace spillway::cli::slurm_commands

// What only the site's Slurm knows of a workflow's head: its nodes, its paths and its steps.
#pragma once

#include "cli/slurm_commands/queue.hpp"

namespace spillway::cli::slurm_commands {

// Whether this runs in a head, and is asked about that job alone.
bool names_own_head(const std::vector<Selection>& selections);

// A head has SCANCEL_STATE set to a sentence, which stops the site's scancel if called by its path.
void forget_guard_of_real_scancel();

// In a head this process becomes the command that any other job has. Elsewhere it returns.
void hand_to_site(const std::string& command, const Words& words);

}  // namespace spillway::cli::slurm_commands

// The sites' offers, as the clusters and partitions that a command is asked about.
#pragma once

#include "cli/slurm_commands/queue.hpp"

namespace spillway::cli::slurm_commands {

// Whether --clusters has a name that is no site's. sbatch takes any, so that stands for the market.
bool names_whole_market(const Arguments& arguments, Queue& queue);

// What this key could submit to, within --clusters and --partition.
std::vector<ledger::Offer> offers_for(const Arguments& arguments, Queue& queue);

bool is_up(const ledger::Offer& offer, const Partition& partition);

}  // namespace spillway::cli::slurm_commands

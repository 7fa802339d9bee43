// The records that `scontrol show` prints, each as its lines.
#pragma once

#include "cli/slurm_commands/commands.hpp"
#include "cli/slurm_commands/queue_entry.hpp"

namespace spillway::cli::slurm_commands {

Words job_record(const QueueEntry& entry);
Words partition_record(const ledger::Offer& offer, const Partition& partition);

// What holds for a job at any of these sites.
Words config_record(const std::vector<ledger::Offer>& offers);

}  // namespace spillway::cli::slurm_commands

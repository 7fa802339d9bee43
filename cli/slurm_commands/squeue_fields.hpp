// Every field of squeue's -o and -O, in Slurm 22.05 to 24.11.
#pragma once

#include "cli/slurm_commands/layout.hpp"
#include "cli/slurm_commands/queue_entry.hpp"

namespace spillway::cli::slurm_commands {

std::span<const Field<QueueEntry>> squeue_fields();

}  // namespace spillway::cli::slurm_commands

// Every field of sacct's --format, in Slurm 22.05 to 24.11.
#pragma once

#include <span>

#include "cli/slurm_commands/queue_entry.hpp"

namespace spillway::cli::slurm_commands {

// A job's allocation, or the step in which its script ran.
struct AccountedRow : QueueEntry {
  bool is_step = false;
};

struct AccountedField {
  std::string_view name;
  int width;                                           // Below zero, it aligns to the left.
  std::string (*text)(const AccountedRow&) = nullptr;  // Null where the market has nothing to say.
};

// In Slurm's order, since a name may be cut short and the first that fits is meant.
std::span<const AccountedField> sacct_fields();

}  // namespace spillway::cli::slurm_commands

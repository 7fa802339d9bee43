// An offer's nodes, as sinfo lists them.
#pragma once

#include "cli/slurm_commands/layout.hpp"
#include "cli/slurm_commands/queue_entry.hpp"

namespace spillway::cli::slurm_commands {

// Nodes of one partition that look alike. An offer tells only how much is free in all, so which
// shape the idle ones have is a guess.
struct Nodes {
  const ledger::Offer* offer = nullptr;
  const Partition* partition = nullptr;
  const NodeShape* shape = nullptr;
  State state;
  std::int64_t idle = 0;
  std::int64_t busy = 0;
  std::int64_t free_cpus = 0;
  std::int64_t cpus = 0;
  std::string name;  // Made up, for a single node.
  ByGpuType used_gpus;
};

std::vector<Nodes> nodes_of(const ledger::Offer& offer, const Partition& partition);

// The nodes of one partition, each by itself.
std::vector<Nodes> singly(const std::vector<Nodes>& groups);

// Every field of sinfo's -o and -O, in Slurm 22.05 to 24.11.
std::span<const Field<Nodes>> sinfo_fields();

}  // namespace spillway::cli::slurm_commands

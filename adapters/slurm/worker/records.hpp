// What Slurm's records of nodes and jobs say of resources.
#pragma once

#include "adapters/slurm/placement.hpp"
#include "adapters/slurm/worker/libslurm.hpp"
#include "core/ports/scheduler.hpp"

namespace spillway::slurm {

NodeShape shape_of(const node_info_t& node, bool whole_sockets);
bool takes_jobs(const node_info_t& node);  // It is neither down nor drained.

// Slurm lists nodes as pairs of first and last index, ended by -1.
std::vector<NodeIndex> nodes_in(const std::int32_t* ranges);

// The least that Slurm would have to give, so that an unchanged job never exceeds its quote.
Demand demand_of(const slurm_job_info_t& record);

// Of a pending job.
Ask ask_of(const slurm_job_info_t& record);

// These two are of a job that has its nodes, and need a record that was asked for in detail.
std::int64_t cpus_on(const slurm_job_info_t& record, std::size_t own_node);
Holding holding_of(const slurm_job_info_t& record);

}  // namespace spillway::slurm

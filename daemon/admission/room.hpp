// What the running heads of workflows leave of a partition's nodes.
#pragma once

#include "core/pricing/offering.hpp"
#include "core/pricing/site_limits.hpp"

namespace spillway {

// What all the nodes of a partition have.
Amounts capacity_of(const Partition& partition);

// Whether so many nodes of each kind are free of heads.
bool leaves_nodes(const Allocation& heads, std::int64_t nodes, const Partition& partition);

// Whether Slurm could start the job while the heads run. We are not told where they lie, so this
// takes them to be packed, as Slurm packs jobs, onto whichever kind of node suits the job best.
bool fits_beside(const Allocation& heads, const Resources& asked, const Partition& partition);

}  // namespace spillway

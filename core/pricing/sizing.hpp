// What Slurm could allocate for a job, worked out from a partition's node shapes.
#pragma once

#include <optional>

#include "core/pricing/offering.hpp"

namespace spillway {

constexpr std::int64_t divide_up(std::int64_t amount, std::int64_t unit) {
  return (amount + unit - 1) / unit;
}

// Only plain "a&b" and "a|b" are judged. Slurm judges the rest, so any node may match.
bool may_match(std::string_view constraint, const NodeShape& shape);

// An upper bound on what one task of the job is given, or nothing if no set of the partition's
// nodes can hold it. `asked` is spelled out, and has its memory settled. Where the GPU type is
// open, the dearest counts.
std::optional<Allocation> largest_allocation(const Resources& asked, const Partition& partition);

}  // namespace spillway

// Ends the jobs that have waited too long: past their expiry, or in Slurm's queue.
#pragma once

#include "daemon/context.hpp"

namespace spillway {

// `agreed` is the earlier of our clock and its market's, if that is known.
bool is_expired(const Context& context, const Job& job, std::optional<Timestamp> agreed);

void enforce_deadlines(Context& context, Job& job, std::optional<Timestamp> agreed);

}  // namespace spillway

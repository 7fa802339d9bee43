// Whether what a job depends on has happened. Slurm cannot be asked: it counts a job that it has
// purged as a success.
#pragma once

#include "daemon/job/job.hpp"

namespace spillway {

struct Standing {
  enum class Kind { never, pending, met };
  Kind kind = Kind::met;
  Explanation why;               // Unless it is met.
  std::optional<Timestamp> due;  // When it will be met, if only time has to pass.
};

// Two conditions that must both hold, and two of which one must.
Standing both(Standing first, Standing second);
Standing either(Standing first, Standing second);

// `task` is the waiting array's own, if it is one.
Standing standing_of(const Dependency& dependency, const Job& precedent,
                     std::optional<TaskIndex> task, Timestamp now);

// A stand-in for a job that the site never saw, from the market's word on it.
Job from_markets_word(const Dependency& dependency, JobState state);

}  // namespace spillway

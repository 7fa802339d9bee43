// Decides how a task ended, from Slurm's records and the claims together.
#pragma once

#include <optional>

#include "daemon/job/job.hpp"

namespace spillway {

struct Verdict {
  enum class Kind {
    ended,
    never_started,  // It may be submitted again.
    needs_fence,    // It is to end unstarted, which holds only once the daemon has its claim.
    needs_note,     // It started, and Slurm has lost its end. `status` applies if no note comes.
  };
  Kind kind = Kind::ended;
  Status status;
};

// For a quiet task whose vanished runs have been searched for.
Verdict judge(const Job& job, const Task& task, const Finding& finding,
              const Controller& controller);

// How a quiet task ends if it turns out that no run claimed it. Nothing means that it is retried.
std::optional<Status> end_if_unclaimed(const Job& job, const Task& task,
                                       const Controller& controller);

// The result where Slurm's word alone is certain, for when the claims cannot be read.
std::optional<Status> judge_without_claims(const Job& job, const Task& task,
                                           const Controller& controller);

}  // namespace spillway

// Folds what Slurm and the nodes say into a job.
#pragma once

#include <span>

#include "daemon/job/job.hpp"

namespace spillway {

using Rows = std::span<const SlurmJob* const>;

// Takes all of the controller's records whose token names this job and whose user is its user.
// Returns what to do about those that should not go on, or not as they are.
std::vector<Intervention> observe(Job& job, Rows rows, const Controller& controller);

// Takes accounting's records of this job. They only fill in what the controller no longer shows.
void learn_from_accounting(Job& job, Rows rows, const Controller& controller);

// Takes what its claim says of the time that the site did not see at the start of each run.
void learn_setup_from_claim(Task& task, const Finding& finding);

// Takes what its claim adds to the ended runs of a quiet task. It can confirm what Slurm recorded,
// but free only the unseen time, and what a wrapper needs to give up.
void learn_from_claim(const Job& job, Task& task, const Finding& finding);

// Takes what the node or the claims say of a suspect run. It counts as gone only when it has been
// missing for `patience`, since its end may be on its way to the controller.
void learn_presence(Task& task, Run& run, bool alive, const Controller& controller,
                    Seconds patience);

// Notes a run that a claim names and that we never saw. Returns whether it was news.
bool expect_claimed_run(Task& task, const Claim& claim);

// `owner` now names the newest attempt, so the older ones can take no more tasks.
void supersede_older_attempts(Job& job);

}  // namespace spillway

// What an attempt is made of: its terms, and what the workspace and Slurm are given for it.
#pragma once

#include "daemon/job/job.hpp"
#include "daemon/state/site.hpp"
#include "daemon/state/slurm_view.hpp"

namespace spillway {

// Why the job can get no attempt after all, if it cannot.
Explanation refusal_of(const Job& job, const Site& site);

std::int64_t nice_of(const Job& job, const Config& config, const Controller& controller);

Attempt next_attempt(const Job& job, const std::string& user, const std::string& random,
                     const Site& site, const Controller& controller);
bool starts_held(const Job& job);

// Secrets are opened only on their way into the job's environment.
JobSpec spec_to_prepare(JobRequest request, const Site& site);

// Without its launch, its hold and its deadline.
Submission submission_of(const Job& job, const Attempt& attempt, const Site& site,
                         const SlurmView& slurm);

// Takes the job's prepared attempt on to `Submitting`.
Submission begin_submission(Job& job, const Site& site, const SlurmView& slurm);

}  // namespace spillway

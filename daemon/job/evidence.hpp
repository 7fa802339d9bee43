// Folds what accounting and the claims add to the controller's word into a job.
#pragma once

#include "daemon/job/observation.hpp"

namespace spillway {

// Takes accounting's records of this job. They only fill in what the controller no longer shows.
void learn_from_accounting(Job& job, Rows rows, const Controller& controller);

// Takes what its claim says of the time that the site did not see at the start of each run.
void learn_setup_from_claim(Task& task, const Finding& finding);

// Takes what its claim adds to the ended runs of a quiet task. It can confirm what Slurm recorded,
// but free only the unseen time, and what a wrapper needs to give up.
void learn_from_claim(const Job& job, Task& task, const Finding& finding);

}  // namespace spillway

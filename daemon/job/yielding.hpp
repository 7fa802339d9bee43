// How a run makes way for the site's own users. Its wrapper warns the script, ends it after the
// grace time and has it requeued. The daemon steps in only if that has not happened.
#pragma once

#include "daemon/job/job.hpp"

namespace spillway {

// What Slurm must do now about a live run that has been asked to yield, if anything.
std::optional<Act> press_yield(const Job& job, Run& run, const Controller& controller);

// Whether it was preempted too soon to be charged, on terms that say so.
bool is_short_yield(const Job& job, const Run& run);

}  // namespace spillway

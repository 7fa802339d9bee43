// What a job inherits when a workflow's head submits it.
#pragma once

#include "cli/order.hpp"

namespace spillway::cli::shims {

// As `read_order`. In a head the job also gets the folder and the variables, as it would on Slurm.
Order read_shims_order(sbatch::CommandLine line);

}  // namespace spillway::cli::shims

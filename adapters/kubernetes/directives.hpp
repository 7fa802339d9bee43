// What a plan asks of Slurm: first what its pods imply, then what its annotations say.
#pragma once

#include "adapters/kubernetes/plan.hpp"

namespace spillway::kubernetes {

struct Directives {
  std::vector<std::pair<std::string, std::string>> options;  // sbatch's; a flag's value is empty.
  std::string any_gpu;  // The manifest's name for GPUs to which it gives no type.
  bool gpus_are_annotated = false;
  bool time_is_annotated = false;
};

Directives directives_of(const Plan& plan);

// Tells of Slurm annotations in a place where they do not count.
void notice_misplaced(const Field& annotations);

}  // namespace spillway::kubernetes

// Writes a plan as a batch script, around the functions in pods.bash.
#pragma once

#include "adapters/kubernetes/directives.hpp"

namespace spillway::kubernetes {

std::string script_of(const Plan& plan, const Directives& directives);

}  // namespace spillway::kubernetes

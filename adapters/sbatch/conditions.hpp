// The format of --dependency. An error's cause completes "--option 'value' ...".
#pragma once

#include <string_view>

#include "core/job/spec.hpp"

namespace spillway::sbatch {

// Fills in all of each dependency but its request.
Result<void> read_dependencies(std::string_view text, Conditions& into);

}  // namespace spillway::sbatch

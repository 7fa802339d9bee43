// The formats of --dependency and --begin. An error's cause completes "--option 'value' ...".
#pragma once

#include <string_view>

#include "core/job/spec.hpp"

namespace spillway::sbatch {

// Fills in all of each dependency but its request.
Result<void> read_dependencies(std::string_view text, Conditions& into);

// Dates and times of day are local, as in sbatch.
Result<Timestamp> parse_begin(std::string_view text, Timestamp now);

}  // namespace spillway::sbatch

// Points in time as Slurm's commands read them, which is in the local zone.
#pragma once

#include <string_view>

#include "core/base/error.hpp"
#include "core/base/time.hpp"

namespace spillway::sbatch {

// Where the time lies if the text leaves out its day or its year.
enum class Looking { ahead, back };

// "now+2hours", "tomorrow 4:30 pm" or "2027-01-20T12:34". An error's cause completes "'text' ...".
Result<Timestamp> parse_time(std::string_view text, Timestamp now, Looking looking);

}  // namespace spillway::sbatch

// What a running job uses.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/job/status.hpp"

namespace spillway {

// What could not be measured is unset.
struct Use {
  std::optional<std::map<std::string, std::int64_t>> cpu_millis;  // So far, by running step.
  std::optional<std::int64_t> gpu_percent;                        // Just now, of its busiest GPU.
  std::string problem;
  std::optional<std::int64_t> memory_mib;  // Of all its steps together.
};
void describe(Json& json, Use& use);

}  // namespace spillway

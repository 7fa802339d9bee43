// What admission must know of a job, kept apart from its request, which may be megabytes.
#pragma once

#include <string>
#include <vector>

#include "core/prices.hpp"

namespace spillway {

struct Need {
  Allocation largest;                  // The most that Slurm could give one task.
  std::vector<std::string> gpu_types;  // Those that Slurm could choose from.
  std::string priority_class;
  std::int64_t minutes = 0;
  std::int64_t tasks = 1;
  Money ceiling;
};

inline void describe(Json& json, Need& need) {
  json.field("largest", need.largest);
  json.sparse("gpu_types", need.gpu_types);
  json.sparse("class", need.priority_class);
  json.field("minutes", need.minutes);
  json.field("tasks", need.tasks);
  json.field("ceiling", need.ceiling);
}

}  // namespace spillway

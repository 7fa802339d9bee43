// What admission must know of a job, kept apart from its request, which may be megabytes.
#pragma once

#include <string>
#include <vector>

#include "core/prices.hpp"

namespace spillway {

// A workflow's heads and children each wait in a queue of their own, so that neither a head nor a
// job that cannot fit beside the heads holds up the children that would let them end.
enum class Track { ordinary, head, child };

struct Need {
  Allocation largest;                  // The most that Slurm could give one task.
  std::vector<std::string> gpu_types;  // Those that Slurm could choose from.
  std::string priority_class;
  std::int64_t minutes = 0;
  std::int64_t tasks = 1;
  Money ceiling;
  Track track = Track::ordinary;
};

inline void describe(Json& json, Need& need) {
  json.field("largest", need.largest);
  json.sparse("gpu_types", need.gpu_types);
  json.sparse("class", need.priority_class);
  json.field("minutes", need.minutes);
  json.field("tasks", need.tasks);
  json.field("ceiling", need.ceiling);
  json.sparse("track", need.track);
}

}  // namespace spillway

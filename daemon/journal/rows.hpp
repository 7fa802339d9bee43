// A job's row in the journal.
#pragma once

#include <string>
#include <vector>

#include "core/request/request.hpp"

namespace spillway {

// A workflow's heads and children each wait in a queue of their own, so that neither a head nor a
// job that cannot fit beside the heads holds up the children that would let them end.
enum class Track { ordinary, head, child };

// What admission must know of a job, kept apart from its request, which may be megabytes.
struct Need {
  Allocation largest;                  // The most that Slurm could give one task.
  std::vector<std::string> gpu_types;  // Those that Slurm could choose from.
  std::string priority_class;
  std::int64_t minutes = 0;
  std::int64_t tasks = 1;
  Money ceiling;
  Track track = Track::ordinary;
  std::optional<std::int64_t>
      paid_runs;  // Under a --max-cost or --runs: the full runs that it could pay for.
};

inline void describe(Json& json, Need& need) {
  json.field("largest", need.largest);
  json.sparse("gpu_types", need.gpu_types);
  json.sparse("class", need.priority_class);
  json.field("minutes", need.minutes);
  json.field("tasks", need.tasks);
  json.field("ceiling", need.ceiling);
  json.sparse("track", need.track);
  json.sparse("paid_runs", need.paid_runs);
}

// Waiting jobs stay on disk, so that a backlog costs no memory. The journal holds these numbers.
enum class Phase { waiting = 0, active = 1, finished = 2 };

struct JobRow {
  Digest digest;
  std::string market;
  std::string id;
  std::string tenant;
  std::string request_id;
  std::string partition;
  std::string user;
  std::int64_t position = 0;  // In the order of admission.
  Timestamp expires_at;
  // The journal was restored, so the job may have had attempts that it does not know.
  bool history_lost = false;
  std::string name;
  bool blocked = false;  // It waits for something other than room, so it is in no queue.
  bool staging = false;  // Its inputs are not yet in its folder.
  Need need;
  std::optional<Timestamp> admitted_at;
  bool recalled = false;  // By the operator. Only `recall` changes it.
};

struct StoredJob {
  JobRow row;
  Phase phase = Phase::waiting;
  std::string progress;  // The rest of the job, as JSON.
};

}  // namespace spillway

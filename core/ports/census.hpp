// A look at all of Slurm's jobs: who holds the partitions on offer, and which of the site's own
// jobs wait for them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/job/status.hpp"

namespace spillway {

struct CensusQuery {
  std::vector<std::string> partitions;  // Those on offer.
  std::vector<std::string> yielding;    // Of those, the ones whose jobs make way.
  std::vector<std::string> strangers;   // Users whose jobs never count as the site's own.
  std::vector<SlurmJobId> leaving;      // Runs that are making way already.
  std::vector<SlurmJobId> heads;        // Runs that wait for their workflows' other jobs.
  std::vector<std::string> followed;    // Local jobs whose start is wanted.
};
void describe(Json& json, CensusQuery& query);

// Of a partition's nodes, whichever partition their jobs came through.
struct PartitionCensus {
  std::int64_t cpus = 0;
  std::int64_t local_cpus = 0;
  std::int64_t market_cpus = 0;
  std::int64_t local_pending = 0;  // In this very partition, for room.
  bool is_wanted = false;          // A local job waits that could use one of its nodes.
  bool awaits_heads = false;       // Each such job needs a workflow's head to end first.
  // By their time limits: when the first of its running jobs ends, and what its queue asks for.
  std::optional<Seconds> next_end;
  std::int64_t queued_cpu_seconds = 0;
  std::vector<std::string> reserved_apart;  // Reservations whose nodes no waiting job could use.
};
void describe(Json& json, PartitionCensus& partition);

struct WaitingLocalJob {
  std::string id;  // "7", or "7_3" for a task.
  Timestamp eligible_at;
  std::string blocked_in;  // The partition whose market jobs alone keep it from starting, if any.
};
void describe(Json& json, WaitingLocalJob& job);

struct RunInTheWay {
  std::string token;
  SlurmJobId id{};
  std::string local_job;
};
void describe(Json& json, RunInTheWay& run);

struct Census {
  Timestamp now;
  Millis took{};
  std::map<std::string, PartitionCensus> partitions;
  std::vector<WaitingLocalJob> waiting;      // Those first in line.
  std::map<std::string, Timestamp> started;  // Of the followed ones.
  std::vector<RunInTheWay> in_the_way;       // These should yield, beside those that are leaving.
};
void describe(Json& json, Census& census);

}  // namespace spillway

#include "core/ports/census.hpp"

namespace spillway {

void describe(Json& json, CensusQuery& query) {
  json.field("partitions", query.partitions);
  json.sparse("yielding", query.yielding);
  json.sparse("strangers", query.strangers);
  json.sparse("leaving", query.leaving);
  json.sparse("heads", query.heads);
  json.sparse("followed", query.followed);
}

void describe(Json& json, PartitionCensus& partition) {
  json.field("cpus", partition.cpus);
  json.sparse("local_cpus", partition.local_cpus);
  json.sparse("market_cpus", partition.market_cpus);
  json.sparse("local_pending", partition.local_pending);
  json.sparse("wanted", partition.is_wanted);
  json.sparse("awaits_heads", partition.awaits_heads);
  json.sparse("next_end", partition.next_end);
  json.sparse("queued_cpu_seconds", partition.queued_cpu_seconds);
  json.sparse("reserved_apart", partition.reserved_apart);
}

void describe(Json& json, WaitingLocalJob& job) {
  json.field("id", job.id);
  json.field("eligible_at", job.eligible_at);
  json.sparse("blocked_in", job.blocked_in);
}

void describe(Json& json, RunInTheWay& run) {
  json.field("token", run.token);
  json.field("id", run.id);
  json.field("local_job", run.local_job);
}

void describe(Json& json, Census& census) {
  json.field("now", census.now);
  json.field("took_ms", census.took);
  json.sparse("partitions", census.partitions);
  json.sparse("waiting", census.waiting);
  json.sparse("started", census.started);
  json.sparse("in_the_way", census.in_the_way);
}

}  // namespace spillway

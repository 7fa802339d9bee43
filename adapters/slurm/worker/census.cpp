// Reads all of Slurm's jobs, to learn who holds the partitions on offer and who waits for them.
#include <malloc.h>

#include <algorithm>
#include <set>

#include "adapters/loop/loop.hpp"
#include "adapters/slurm/strings.hpp"
#include "adapters/slurm/worker/records.hpp"
#include "adapters/slurm/worker/waiting_jobs.hpp"

namespace spillway::slurm {
namespace {

// A job that is held, or waits for a time, another job or a limit of its own, wants no room yet.
bool waits_for_room(const slurm_job_info_t& record) {
  return record.priority > 0 && is_one_of(static_cast<int>(record.state_reason), WAIT_NO_REASON,
                                          WAIT_PRIORITY, WAIT_RESOURCES, WAIT_NODE_NOT_AVAIL);
}

// An array's pending record stands for each of its tasks.
std::int64_t tasks_in(const slurm_job_info_t& record) {
  return std::max<std::int64_t>(std::ssize(parse_tasks(text(record.array_task_str))), 1);
}

void add_crowding(Census& census, const job_info_msg_t& all) {
  constexpr std::int64_t longest = 7L * 24 * 60;  // Minutes. It stands for no limit too.
  constexpr std::int64_t plenty = std::int64_t{1} << 60;
  for (const slurm_job_info_t& record : std::span{all.job_array, all.record_count}) {
    const std::uint32_t state = record.job_state & JOB_STATE_BASE;
    if (state != JOB_RUNNING && (state != JOB_PENDING || !waits_for_room(record))) continue;
    const std::string_view names = text(record.partition);
    const auto counted = census.partitions.find(std::string{names.substr(0, names.find(','))});
    if (counted == census.partitions.end()) continue;
    PartitionCensus& partition = counted->second;
    const Seconds limit = std::chrono::minutes{std::min<std::int64_t>(record.time_limit, longest)};
    if (state == JOB_RUNNING) {
      const Seconds left = std::max(from_unix(record.start_time) + limit - census.now, Seconds{1});
      partition.next_end = std::min(left, partition.next_end.value_or(left));
    } else {
      const std::int64_t cpus = std::min<std::int64_t>(record.num_cpus, partition.cpus);
      partition.queued_cpu_seconds =
          std::min(partition.queued_cpu_seconds + cpus * limit.count() * tasks_in(record), plenty);
    }
  }
}

void sort_out(SortedJobs& sorted, Census& census, const job_info_msg_t& all,
              const std::map<uid_t, std::string>& strangers,
              const std::set<std::string>& followed) {
  for (const slurm_job_info_t& record : std::span{all.job_array, all.record_count}) {
    const bool is_local =
        !text(record.command).starts_with(token_prefix) && !strangers.contains(record.user_id);
    const std::uint32_t state = record.job_state & JOB_STATE_BASE;
    if (state == JOB_PENDING) {
      if (is_local && waits_for_room(record)) sorted.waiting.push_back(&record);
      continue;
    }
    if (state == JOB_RUNNING) (is_local ? sorted.local : sorted.market).push_back(&record);
    if (is_local && !followed.empty() && !text(record.nodes).empty() &&
        followed.contains(local_id(record)))
      census.started[local_id(record)] = from_unix(record.start_time);
  }
}

std::map<NodeIndex, std::int64_t> cpus_by_node(const Records& records) {
  std::map<NodeIndex, std::int64_t> cpus;
  for (const slurm_job_info_t* record : records) {
    const std::vector<NodeIndex> nodes = nodes_in(record->node_inx);
    for (std::size_t at = 0; at < nodes.size(); ++at) cpus[nodes[at]] += cpus_on(*record, at);
  }
  return cpus;
}

void add_use(Census& census, const CensusQuery& query, const SortedJobs& jobs) {
  auto local = cpus_by_node(jobs.local);
  auto market = cpus_by_node(jobs.market);
  for (const partition_info_t& partition : jobs.partitions) {
    if (std::ranges::count(query.partitions, text(partition.name)) == 0) continue;
    PartitionCensus& counted = census.partitions[partition.name];
    counted.cpus = partition.total_cpus;
    for (const NodeIndex node : nodes_in(partition.node_inx)) {
      counted.local_cpus += local[node];
      counted.market_cpus += market[node];
    }
  }
  for (const slurm_job_info_t* record : jobs.waiting) {
    const std::int64_t tasks = tasks_in(*record);
    for (const std::string_view name : items_of(text(record->partition))) {
      const auto counted = census.partitions.find(std::string{name});
      if (counted != census.partitions.end()) counted->second.local_pending += tasks;
    }
  }
}

Result<Census> census_of_all(Session& session, const CensusQuery& query) {
  const Ticks asked = SystemClock{}.ticks();
  const auto partitions = session.load_partitions();
  if (!partitions) return fail(partitions.error());
  job_info_msg_t* answer = nullptr;
  if (slurm_load_jobs(0, &answer, SHOW_ALL | SHOW_LOCAL | SHOW_DETAIL) != SLURM_SUCCESS ||
      answer == nullptr)
    return session.failure("list all of Slurm's jobs");
  const Owned<job_info_msg_t, free_jobs> all{answer};

  Census census{.now = from_unix(all->last_update), .took = SystemClock{}.ticks() - asked};
  SortedJobs jobs{.partitions = {(*partitions)->partition_array, (*partitions)->record_count},
                  .last_backfill = from_unix(all->last_backfill)};
  // Without root, the tenants' user is the operator's own.
  sort_out(jobs, census, *all,
           session.by_uid(geteuid() == 0 ? query.strangers : std::vector<std::string>{}),
           {query.followed.begin(), query.followed.end()});
  add_use(census, query, jobs);
  add_crowding(census, *all);
  if (jobs.waiting.empty()) return census;
  if (auto added = add_waiting_jobs(census, session, query, jobs); !added)
    return fail(added.error());
  return census;
}

}  // namespace

Result<Census> take_census(Session& session, const CensusQuery& query) {
  auto census = census_of_all(session, query);
  malloc_trim(0);
  return census;
}

}  // namespace spillway::slurm

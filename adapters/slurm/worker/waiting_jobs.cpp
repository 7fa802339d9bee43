#include "adapters/slurm/worker/waiting_jobs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "adapters/loop/loop.hpp"
#include "adapters/slurm/making_way.hpp"
#include "adapters/slurm/strings.hpp"
#include "adapters/slurm/worker/records.hpp"
#include "core/base/input_limits.hpp"
#include "core/pricing/sizing.hpp"

namespace spillway::slurm {
namespace {

// Only the front of each partition's line can start soon.
constexpr std::int64_t jobs_per_partition_max = 128;
constexpr std::size_t jobs_max = 1024;
constexpr std::int64_t unfit_jobs_max = 10'000;  // Passed on the way there.
constexpr Seconds recent{120};
constexpr Seconds first_pass_within{4};    // Slurm's batch_sched_delay is 3 s by default.
constexpr Seconds backfill_cycle_max{30};  // By default. It sees the queue as it was at its start.

bool is_consumable_memory(const slurm_conf_t& conf) {
  return (conf.select_type_param & by_memory) != 0;
}

class WaitingJobs {
 public:
  WaitingJobs(Census& census, const CensusQuery& query, const SortedJobs& jobs,
              const slurm_conf_t& conf, const node_info_msg_t& nodes,
              const reserve_info_msg_t& reservations, Preempts preempts)
      : census_(census),
        query_(query),
        jobs_(jobs),
        conf_(conf),
        nodes_(nodes.node_array, nodes.record_count),
        reservations_(reservations.reservation_array, reservations.record_count),
        preempts_(std::move(preempts)) {
    for (const node_info_t& node : nodes_) {
      const bool exists = node.name != nullptr && node.cpus_efctv > 0;
      shapes_.push_back(exists ? shape_of(node, (conf.select_type_param & by_socket) != 0)
                               : NodeShape{});
      if (exists) node_named_[node.name] = shapes_.size() - 1;
    }
  }

  void review(Session& session) {
    WayMaker way = way_maker(session);
    go_down_the_line(way);
    for (PartitionCensus& partition : std::views::values(census_.partitions)) {
      if (partition.is_wanted) partition.reserved_apart = reservations_apart();
    }
  }

 private:
  void go_down_the_line(WayMaker& way) {
    std::map<std::string_view, std::int64_t> counted;
    std::int64_t unfit = 0;
    for (const slurm_job_info_t* record : in_slurms_order()) {
      std::int64_t& count = counted[text(record->partition)];
      if (count >= jobs_per_partition_max) continue;
      const LocalJob job = job_of(*record);
      if (!way.could_ever_fit(job)) {
        if (++unfit == unfit_jobs_max) return;
        continue;
      }
      const bool needs_a_head_gone = way.needs_a_head_gone(job);
      ++count;
      for (std::string& id : ids_of(*record, jobs_per_partition_max - count + 1)) {
        if (census_.waiting.size() == jobs_max) return;
        count += id == local_id(*record) ? 0 : 1;
        const Prospect prospect = way.next(job, may_claim(*record));
        note(*record, std::move(id), prospect);
        // Slurm's next pass starts such a job, and holding the market's for it would only be churn.
        if (!prospect.fits_now || record->state_reason != WAIT_NO_REASON)
          note_wish(job, needs_a_head_gone);
      }
    }
  }

  [[nodiscard]] std::vector<std::string> reservations_apart() const {
    std::vector<std::string> names;
    for (const reserve_info_t& reservation : reservations_) {
      const std::vector<NodeIndex> nodes = nodes_in(reservation.node_inx);
      const bool confines = !nodes.empty() && (reservation.flags & RESERVE_FLAG_FLEX) == 0;
      if (confines &&
          std::ranges::none_of(nodes, [&](NodeIndex node) { return wanted_.contains(node); }))
        names.emplace_back(reservation.name);
    }
    return names;
  }

  [[nodiscard]] std::vector<const partition_info_t*> partitions_of(
      const slurm_job_info_t& record) const {
    std::vector<const partition_info_t*> found;
    for (const std::string_view name : items_of(text(record.partition))) {
      for (const partition_info_t& partition : jobs_.partitions) {
        if (text(partition.name) == name && (partition.state_up & PARTITION_SCHED) != 0)
          found.push_back(&partition);
      }
    }
    return found;
  }

  [[nodiscard]] Records in_slurms_order() const {
    std::map<std::string_view, int> tiers;
    for (const slurm_job_info_t* record : jobs_.waiting) {
      const auto [tier, is_new] = tiers.try_emplace(text(record->partition));
      if (!is_new) continue;
      for (const partition_info_t* partition : partitions_of(*record))
        tier->second = std::max<int>(tier->second, partition->priority_tier);
    }
    Records line = jobs_.waiting;
    std::ranges::sort(line, {}, [&](const slurm_job_info_t* record) {
      return std::tuple{text(record->resv_name).empty(), -tiers.at(text(record->partition)),
                        ~record->priority, record->submit_time, job_id_of(*record)};
    });
    return line;
  }

  // The nodes may have changed since the jobs were listed.
  [[nodiscard]] Holding known_holding(const slurm_job_info_t& record) const {
    Holding holding = holding_of(record);
    std::erase_if(holding, [&](const auto& held) { return held.first >= nodes_.size(); });
    for (auto& [node, held] : holding) {
      if (!is_consumable_memory(conf_)) held.memory_mib = 0;
    }
    return holding;
  }

  // All use is from the one list of jobs, so that no job's end or start can count twice.
  WayMaker way_maker(Session& session) {
    std::vector<NodeSize> sizes;
    Room free;
    for (const NodeShape& shape : shapes_) {
      sizes.push_back({{1, shape.cpus, shape.memory_mib, shape.gpus}, shape.core_cpus});
      free.push_back(sizes.back().whole);
    }
    for (const slurm_job_info_t* record : jobs_.local) {
      take(free, known_holding(*record));
      if (census_.now - from_unix(record->start_time) < recent) ++claims_left_[record->user_id];
    }
    const std::set<std::string> tenants{session.users().begin(), session.users().end()};
    const std::set<SlurmJobId> leaving{query_.leaving.begin(), query_.leaving.end()};
    std::vector<MarketRun> runs;
    for (const slurm_job_info_t* record : jobs_.market) {
      runs.push_back(
          {.holding = known_holding(*record),
           .work = (to_unix(census_.now) - record->start_time + 1) * record->num_cpus,
           .may_yield = std::ranges::count(query_.yielding, text(record->partition)) > 0 &&
                        text(record->command).starts_with(token_prefix) &&
                        tenants.contains(session.name_of(record->user_id)),
           .is_leaving = leaving.contains(SlurmJobId{job_id_of(*record)}) ||
                         record->preempt_time > record->suspend_time,
           .is_head = std::ranges::count(query_.heads, SlurmJobId{job_id_of(*record)}) > 0});
      take(free, runs.back().holding);
    }
    return {std::move(sizes), std::move(free), std::move(runs)};
  }

  [[nodiscard]] std::set<NodeIndex> usable_nodes(const slurm_job_info_t& record,
                                                 Timestamp latest_end) const {
    std::set<NodeIndex> nodes;
    for (const partition_info_t* partition : partitions_of(record)) {
      for (const NodeIndex node : nodes_in(partition->node_inx)) {
        if (node < nodes_.size() && takes_jobs(nodes_[node]) &&
            may_match(text(record.features), shapes_[node]))
          nodes.insert(node);
      }
    }
    for (const NodeIndex node : nodes_in(record.exc_node_inx)) nodes.erase(node);
    for (const reserve_info_t& reservation : reservations_) {
      const std::vector<NodeIndex> reserved = nodes_in(reservation.node_inx);
      const bool is_own = text(reservation.name) == text(record.resv_name);
      const bool is_in_the_way = from_unix(reservation.start_time) < latest_end &&
                                 from_unix(reservation.end_time) > census_.now;
      if (reserved.empty() || !(is_own || is_in_the_way)) continue;
      std::erase_if(nodes, [&](NodeIndex node) {
        return std::ranges::binary_search(reserved, node) != is_own;
      });
    }
    return nodes;
  }

  [[nodiscard]] LocalJob job_of(const slurm_job_info_t& record) const {
    const auto partitions = partitions_of(record);
    std::int64_t minutes = record.time_limit;
    if (record.time_limit == NO_VAL && !partitions.empty()) minutes = partitions.front()->max_time;
    LocalJob job{
        .ask = ask_of(record),
        .latest_end = census_.now + std::chrono::minutes{std::min(minutes, limits::minutes)}};
    const std::set<NodeIndex> nodes = usable_nodes(record, job.latest_end);
    job.nodes.assign(nodes.begin(), nodes.end());
    job.ask.is_exclusive |= text(conf_.select_type).ends_with("linear");
    if (!is_consumable_memory(conf_)) job.ask.takes_all_memory = false;
    if (from_unix(record.start_time) > census_.now)
      job.planned_start = from_unix(record.start_time);
    job.is_passed_over = record.start_time == 0 && record.eligible_time > 0 &&
                         from_unix(record.eligible_time) + backfill_cycle_max < jobs_.last_backfill;
    for (const std::string& name : names_in(record.sched_nodes)) {
      if (node_named_.contains(name)) job.planned_nodes.push_back(node_named_.at(name));
    }
    job.preempts = [this, &record](RunIndex run) {
      return preempts_(record, *jobs_.market.at(run));
    };
    return job;
  }

  // Of an array, the tasks that its throttle lets start.
  [[nodiscard]] std::vector<std::string> ids_of(const slurm_job_info_t& record,
                                                std::int64_t most) const {
    const std::vector<TaskIndex> tasks = parse_tasks(text(record.array_task_str));
    if (tasks.empty()) return {local_id(record)};
    if (record.array_max_tasks > 0) {
      const auto running =
          std::ranges::count(jobs_.local, record.array_job_id, &slurm_job_info_t::array_job_id);
      most = std::min(most, record.array_max_tasks - running);
    }
    std::vector<std::string> ids;
    for (const TaskIndex task : tasks) {
      if (std::ssize(ids) < most) ids.push_back(local_id(record.array_job_id, task));
    }
    return ids;
  }

  // Slurm holds a job against its user's limits only when its turn comes, and each start counts
  // against the next. So a user's claims begin with one that Slurm has weighed, and double.
  bool may_claim(const slurm_job_info_t& record) {
    // Until the scheduler's first pass, a job that waits for anything else can show "Resources".
    if (record.last_sched_eval <= record.submit_time &&
        census_.now - from_unix(record.submit_time) <= first_pass_within)
      return false;
    if ((conf_.accounting_storage_enforce & enforces_limits) == 0) return true;
    const bool is_weighed =
        record.state_reason == WAIT_RESOURCES || !text(record.sched_nodes).empty();
    if (is_weighed) claimants_.insert(record.user_id);
    return claimants_.contains(record.user_id) && claims_left_[record.user_id]-- >= 0;
  }

  void note(const slurm_job_info_t& record, std::string id, const Prospect& prospect) {
    for (const RunIndex run : prospect.victims) {
      const slurm_job_info_t& victim = *jobs_.market.at(run);
      census_.in_the_way.push_back(
          {token_in(text(victim.command)), SlurmJobId{job_id_of(victim)}, id});
    }
    census_.waiting.push_back(
        {std::move(id), from_unix(std::max(record.eligible_time, record.submit_time)),
         prospect.blocker ? jobs_.market.at(*prospect.blocker)->partition : ""});
  }

  void note_wish(const LocalJob& job, bool needs_a_head_gone) {
    wanted_.insert(job.nodes.begin(), job.nodes.end());
    for (const partition_info_t& partition : jobs_.partitions) {
      const auto offered = census_.partitions.find(partition.name);
      if (offered == census_.partitions.end()) continue;
      PartitionCensus& counted = offered->second;
      const auto is_of_use = [&](NodeIndex node) {
        return std::ranges::binary_search(job.nodes, node) && could_use(job.ask, node);
      };
      if ((counted.is_wanted && !counted.awaits_heads) ||
          std::ranges::none_of(nodes_in(partition.node_inx), is_of_use))
        continue;
      counted.is_wanted = true;
      counted.awaits_heads = needs_a_head_gone;
    }
  }

  [[nodiscard]] bool could_use(const Ask& ask, NodeIndex node) const {
    const bool is_elsewhere = ask.nodes_max > 0 && std::ssize(ask.required) >= ask.nodes_max &&
                              !std::ranges::binary_search(ask.required, node);
    return !is_elsewhere && (ask.gpus == 0 || !shapes_.at(node).gpus.empty());
  }

  Census& census_;
  const CensusQuery& query_;
  const SortedJobs& jobs_;
  const slurm_conf_t& conf_;
  std::span<const node_info_t> nodes_;
  std::span<const reserve_info_t> reservations_;
  Preempts preempts_;
  std::vector<NodeShape> shapes_;
  std::map<std::string, NodeIndex> node_named_;
  std::set<NodeIndex> wanted_;
  std::set<uid_t> claimants_;
  std::map<uid_t, std::int64_t> claims_left_;  // Beyond the first.
};

}  // namespace

std::string local_id(std::uint32_t job, std::optional<TaskIndex> task) {
  return task ? fmt::format("{}_{}", job, *task) : std::to_string(job);
}

std::string local_id(const slurm_job_info_t& record) {
  return record.array_task_id == NO_VAL ? local_id(job_id_of(record), std::nullopt)
                                        : local_id(record.array_job_id, record.array_task_id);
}

Result<void> add_waiting_jobs(Census& census, Session& session, const CensusQuery& query,
                              const SortedJobs& jobs) {
  const Ticks asked = SystemClock{}.ticks();
  const auto conf = session.load_conf();
  if (!conf) return fail(conf.error());
  const auto nodes = session.load_nodes();
  if (!nodes) return fail(nodes.error());
  const auto reservations = session.load_reservations();
  if (!reservations) return fail(reservations.error());
  auto preempts = preemption_rule(session, **conf, jobs.partitions);
  if (!preempts) return fail(preempts.error());
  census.took += SystemClock{}.ticks() - asked;
  WaitingJobs{census, query, jobs, **conf, **nodes, **reservations, std::move(*preempts)}.review(
      session);
  return {};
}

}  // namespace spillway::slurm

#include "daemon/state/capacity_log.hpp"

#include <algorithm>

namespace spillway {
namespace {

using std::chrono::days;

constexpr Seconds save_interval{5};
constexpr Seconds recount_interval{10};
constexpr days recent_days{7};

}  // namespace

CapacityDay& CapacityLog::day_of(const std::string& partition, Timestamp time) {
  const Timestamp day = std::chrono::floor<days>(time);
  return unsaved_.try_emplace({day, partition}, day, partition).first->second;
}

void CapacityLog::add_use(const std::string& partition, const PartitionCensus& use, Timestamp from,
                          Timestamp until) {
  // Where Slurm oversubscribes, the shares must still add up.
  const std::int64_t local = std::min(use.local_cpus, use.cpus);
  const std::int64_t market = std::min(use.market_cpus, use.cpus - local);
  while (from < until) {
    CapacityDay& day = day_of(partition, from);
    const Seconds time = std::min<Timestamp>(until, day.day + days{1}) - from;
    day.cpu_seconds += use.cpus * time.count();
    day.local_cpu_seconds += local * time.count();
    day.market_cpu_seconds += market * time.count();
    from += time;
  }
}

void CapacityLog::add_wait(const std::string& partition, Timestamp from, Timestamp until) {
  const std::int64_t seconds = std::max(until - from, Seconds{}).count();
  CapacityDay& day = day_of(partition, until);
  ++day.waits;
  day.wait_seconds += seconds;
  day.longest_wait = std::max(day.longest_wait, seconds);
  save_at_ = {};
}

void CapacityLog::add_run(const std::string& partition, Timestamp end, bool was_preempted) {
  CapacityDay& day = day_of(partition, end);
  ++day.runs;
  day.preempted_runs += was_preempted ? 1 : 0;
  save_at_ = {};
}

CapacityDay CapacityLog::recent(const std::string& partition) const {
  const auto found = recent_.find(partition);
  return found == recent_.end() ? CapacityDay{} : found->second;
}

void CapacityLog::save() {
  is_in_step_ = !unsaved_.empty() && clock_.ticks() >= save_at_;
  if (is_in_step_) {
    for (const auto& [key, day] : unsaved_) journal_.add_capacity(day);
  }
  if (clock_.ticks() < recount_at_) return;
  recount_at_ = clock_.ticks() + recount_interval;
  recent_.clear();
  for (const CapacityDay& day : journal_.runs_since(clock_.now() - recent_days))
    recent_[day.partition] = day;
}

void CapacityLog::committed() {
  if (!std::exchange(is_in_step_, false)) return;
  unsaved_.clear();
  save_at_ = clock_.ticks() + save_interval;
}

}  // namespace spillway

#include "daemon/monitor/local_jobs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "adapters/log/log.hpp"

namespace spillway {
namespace {

constexpr Millis survey_interval_min{1000};
constexpr Millis survey_interval_max{25'000};  // So that a local job's need is noticed within 30 s.
constexpr int survey_interval_per_cost = 100;
constexpr int least_interval_per_cost = 20;     // For a queue that is too long even for that.
constexpr Millis idle_survey_interval{60'000};  // Only the report needs it then.
constexpr Millis dear_cost{50};
constexpr Millis lateness{3000};
constexpr Seconds gap_max{300};  // A longer one stays out of the report.

}  // namespace

bool LocalJobs::is_out_of_date() const {
  const bool matters = std::ranges::any_of(site_.config.partitions, [&](const auto& entry) {
    return entry.second.max_local_pending ||
           site_.config.policy_of(entry.first) != LocalJobsPolicy::equal;
  });
  return matters && (!slurm_.census || clock_.ticks() - counted_at_ > interval_ + lateness);
}

CensusQuery LocalJobs::next_query() const {
  CensusQuery query{.strangers = foreign_jobs_.users()};
  for (const std::string& name : std::views::keys(site_.config.partitions)) {
    query.partitions.push_back(name);
    if (site_.config.policy_of(name) == LocalJobsPolicy::yield) query.yielding.push_back(name);
  }
  for (const Job* job : jobs_.active()) {
    for (const Task& task : std::views::values(job->tasks())) {
      for (const Run& run : task.runs()) {
        if (run.is_live() && (run.yield() || stop_of(*job, task)))
          query.leaving.push_back(run.id());
        if (run.is_live() && job->row().need.track == Track::head) query.heads.push_back(run.id());
      }
    }
  }
  std::ranges::copy(std::views::keys(blocked_), std::back_inserter(query.followed));
  return query;
}

void LocalJobs::act(bool is_busy) {
  // One more after the market's last job, or the report would count that job for another minute.
  const bool is_wanted = is_busy || was_busy_ || !blocked_.empty();
  const Millis pause = is_wanted ? interval_ : std::max(interval_, idle_survey_interval);
  if (is_asking_ || !slurm_.answers() || !outage_.may_try(clock_.ticks()) ||
      (slurm_.census && clock_.ticks() - counted_at_ < pause))
    return;
  is_asking_ = true;
  scheduler_.take_census(next_query(),
                         [this, is_busy, number = slurm_.next_census++](Result<Census> census) {
                           is_asking_ = false;
                           if (!census) {
                             // The queue's poller tells of a Slurm that is out.
                             slurm_.view_wanted = true;
                             if (slurm_.answers()) outage_.failed(census.error(), clock_.ticks());
                             return;
                           }
                           outage_.recovered(clock_.ticks());
                           was_busy_ = is_busy;
                           slurm_.last_census = number;
                           take(std::move(*census));
                         });
}

void LocalJobs::take(Census census) {
  // One answer may have waited out a stall.
  const Millis cost = std::min(census.took, std::exchange(last_cost_, census.took));
  counted_at_ = clock_.ticks();
  interval_ = std::max(
      std::clamp(cost * survey_interval_per_cost, survey_interval_min, survey_interval_max),
      cost * least_interval_per_cost);
  slurm_.is_census_dear = cost > dear_cost;
  count_use(census);
  count_waits(census);
  counted_until_ = census.now;
  for (const RunInTheWay& found : census.in_the_way) ask_to_yield(found, census.now);
  for (const auto& [name, partition] : census.partitions) {
    const PartitionCensus before = slurm_.census_of(name);
    const bool has_changed =
        partition.is_wanted != before.is_wanted || partition.awaits_heads != before.awaits_heads;
    slurm_.view_wanted |= jobs_.active_count() > 0 && has_changed;
  }
  slurm_.census = std::move(census.partitions);
}

void LocalJobs::count_use(const Census& census) {
  if (!slurm_.census || census.now - counted_until_ > gap_max) return;
  for (const auto& [name, use] : *slurm_.census)
    capacity_.add_use(name, use, counted_until_, census.now);
}

void LocalJobs::count_waits(const Census& census) {
  auto before = std::exchange(blocked_, {});
  for (const auto& [id, start] : census.started) {
    if (const auto waited = before.extract(id))
      capacity_.add_wait(waited.mapped().partition, waited.mapped().since, start);
  }
  for (const WaitingLocalJob& job : census.waiting) {
    if (auto known = before.extract(job.id)) {
      blocked_.insert(std::move(known));
    } else if (!job.blocked_in.empty()) {
      // It has been so since some time after the last census, and the market bears the doubt.
      const Timestamp earliest = std::max(counted_until_, census.now - gap_max);
      blocked_[job.id] = {job.blocked_in, std::max(job.eligible_at, earliest)};
    }
  }
}

void LocalJobs::ask_to_yield(const RunInTheWay& found, Timestamp now) {
  const auto token = parse_token(found.token);
  Job* job = token ? jobs_.touch(token->digest) : nullptr;
  if (!job) return;
  for (auto& [index, task] : job->tasks()) {
    for (Run& run : task.runs()) {
      if (!run.is_live() || run.id() != found.id || run.token() != found.token || run.yield())
        continue;
      run.ask_to_yield(now);
      slurm_.view_wanted = true;
      const std::string what = fmt::format("Slurm job {} makes way for the local job {}",
                                           std::to_underlying(run.id()), found.local_job);
      log::info("job {}: {}", job->row().id, what);
      audit_.add("yielded", job->row().tenant, job->row().id, what, ReasonCode::yielding);
    }
  }
}

}  // namespace spillway

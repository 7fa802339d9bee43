#include "daemon/admission/admission.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/billing/cost_bound.hpp"
#include "daemon/job/tenant_status.hpp"

namespace spillway {
namespace {

constexpr Seconds round_interval{1};

// A partition can open and close with each view, and each time is a report for every waiting job.
constexpr Millis review_pause_per_job{50};
constexpr std::int64_t reviews_per_part = 128;
constexpr Millis part_interval{100};

Explanation known_delay(const Delays& delays, const Digest& digest, const QueueKey& queue) {
  if (const auto own = delays.by_job.find(digest); own != delays.by_job.end())
    return own->second.second;
  const auto shared = delays.by_queue.find(queue);
  return shared == delays.by_queue.end() ? in_line() : shared->second;
}

std::string admitted_as(const JobRow& row) {
  Amounts each = held_by(row.need.largest, {});
  each.erase(resource::tasks);
  each.erase(resource::gpus);
  return fmt::format("to partition {} as user {}: {} x ({})", row.partition, row.user,
                     row.need.tasks,
                     in_words({.amounts = each, .walltime = Seconds{row.need.minutes * 60}}));
}

}  // namespace

void Admission::reload_queues() {
  for (QueueKey& queue : journal_.queues()) queues_.insert(std::move(queue));
  reviewed_version_ = -1;
}

void Admission::begin() {
  shares_.accrue();
  changed_ |= holdings_.refresh();
  notice_changes();
  review_some();
}

// Waiting jobs lie on disk, and must be told why they wait, and whether they still can fit.
void Admission::notice_changes() {
  std::string closures = closures_.of_site().text;
  for (const auto& [name, partition] : site_.config.partitions)
    closures += closures_.of_partition(name).text + closures_.for_local_jobs(name).text;
  const std::int64_t version = live_config_.terms_version();
  const bool reopened_or_closed =
      closures != reviewed_closures_ && clock_.ticks() >= next_review_at_;
  if (version == reviewed_version_ && !reopened_or_closed) return;
  reviewed_version_ = version;
  reviewed_closures_ = std::move(closures);
  next_review_at_ = clock_.ticks();
  reviewed_through_ = 0;
  changed_ = true;
}

// A part at a time, so that a long backlog does not hold up what is at its front.
void Admission::review_some() {
  if (!reviewed_through_ || clock_.ticks() < next_part_at_) return;
  const auto woken = journal_.wake_waiting(*reviewed_through_, reviews_per_part);
  const bool more = std::ssize(woken) == reviews_per_part;
  reviewed_through_ = more ? std::optional{woken.back()} : std::nullopt;
  if (more) next_part_at_ = clock_.ticks() + part_interval;
  next_review_at_ += std::ssize(woken) * review_pause_per_job;
}

// Money has its ceiling, but nothing else bounds the runs of a job that requeues itself, or those
// that a --max-cost pays for.
void Admission::limit_requeues(const Job& job) {
  const bool is_open_ended =
      job.request().spec.requeue || has_cost_bound(job) || paid_runs_of(job) > 1;
  if (!is_open_ended || job.phase() != Phase::active || job.stop()) return;
  const Config& config = site_.config;
  const auto counts_units = [](const Limit& limit) {
    return limit.gauge.resource == resource::budget_units;
  };
  if (std::ranges::none_of(limits_on(config, job.row().tenant, job.row().partition), counts_units))
    return;
  const std::int64_t granted =
      taken_on_admission(config, job.row().partition, job.row().need).at(resource::budget_units);
  if (units_of(config, job.row().partition, journal_.billed(job.row().digest).quantities).micros <=
      granted)
    return;
  jobs_.stop(job, JobState::cancelled,
             {ReasonCode::budget_reached, "its runs have used the " +
                                              in_words(resource::budget_units, granted) +
                                              " that it was admitted for"});
}

void Admission::count(const Job& job) {
  limit_requeues(job);
  changed_ |= holdings_.recount(job);
  arrays_.track(job);
  if (job.phase() == Phase::waiting && !job.row().blocked) {
    queues_.insert(queue_of(job));
    changed_ = true;
  }
  if (job.phase() == Phase::finished && job.row().admitted_at && has_started(job)) {
    shares_.note_duration((clock_.now() - *job.row().admitted_at) * job.progress().peak_width /
                          std::ssize(job.tasks()));
  }
}

void Admission::admit() {
  if (!changed_ && clock_.ticks() < next_round_at_) return;
  next_round_at_ = clock_.ticks() + round_interval;
  const Entrance entrance{next_stage_.is_clear,
                          [this](const Digest& digest) { return let_in(digest); }};
  Round round{journal_, site_, slurm_, jobs_, closures_, holdings_, shares_, arrays_, entrance};
  const Delays before = std::exchange(delays_, round.run(queues_));
  changed_ = round.was_cut_short();
  for (const auto& [digest, delay] : delays_.by_job) {
    if (delay.second != known_delay(before, digest, delay.first)) jobs_.load(digest);
  }
}

// A round has found room for the job.
Job* Admission::let_in(const Digest& digest) {
  Job* job = jobs_.load(digest);
  if (!job || job->phase() != Phase::waiting || job->stop() || job->row().recalled ||
      next_stage_.is_expired(*job))
    return nullptr;
  if (closures_.for_length(*job).first.why) {
    journal_.set_alarm(digest, {});  // Its review takes it out of the queue.
    return nullptr;
  }
  const JobRow& row = job->row();
  const bool is_first_time = !row.admitted_at;
  jobs_.admit(*job);
  job->note_admission(clock_.now());
  never_sent(*job) ? next_stage_.send(*job) : jobs_.await_view(*job);
  if (job->stop()) return nullptr;
  live_config_.note_admission(row.user, std::max(*row.admitted_at, slurm_.controller->now));
  if (is_first_time) audit_.add("admitted", row.tenant, row.id, admitted_as(row));
  return job;
}

void Admission::recount_cost(const Job& job, bool charged) {
  changed_ |= holdings_.recount(job);
  changed_ |= holdings_.recount_cost(job, charged);
  arrays_.track(job);
}

Explanation Admission::lack_of_room(const Job& job, const Job& after) {
  const auto growth = holdings_.growth(job, after);
  std::vector<Limit> limits = limits_on(site_.config, job.row().tenant, after.row().partition);
  std::ranges::move(limits_on_heads(limits), std::back_inserter(limits));
  for (const Limit& limit : limits) {
    const auto more = growth.find(limit.gauge);
    if (!limit.soft && more != growth.end() && more->second > 0 &&
        holdings_.use(limit.gauge) + more->second > limit.most)
      return reached(limit);
  }
  return {};
}

void Admission::note_new_terms(const Job& job) {
  holdings_.recount_terms(job);
  changed_ = true;
}

Explanation Admission::delay_of(const Job& job) const {
  const Explanation closure = closures_.of(queue_of(job));
  return closure ? closure : known_delay(delays_, job.row().digest, queue_of(job));
}

Crowding Admission::crowding_of(const std::string& partition) {
  const PartitionCensus census = slurm_.census_of(partition);
  Crowding crowding;
  const auto leave = [&](const std::string& name, std::int64_t left) {
    std::int64_t& room = crowding.room.try_emplace(name, left).first->second;
    room = std::max<std::int64_t>(std::min(room, left), 0);
  };
  std::int64_t cpus = census.cpus;
  if (cpus > 0) leave(resource::cpus, cpus - census.local_cpus - census.market_cpus);
  for (const Limit& limit : limits_on(site_.config, {}, partition)) {
    if (!resource::is_held(limit.gauge.resource)) continue;
    leave(limit.gauge.resource, limit.most - holdings_.use(limit.gauge));
    if (limit.gauge.resource == resource::cpus) cpus = std::min(cpus, limit.most);
  }
  if (!census.next_end) return crowding;
  const Seconds queue{census.queued_cpu_seconds / std::max<std::int64_t>(cpus, 1)};
  crowding.wait = std::min(std::chrono::ceil<std::chrono::minutes>(*census.next_end + queue),
                           std::chrono::minutes{limits::minutes});
  return crowding;
}

std::vector<LimitUse> Admission::limits() {
  changed_ |= holdings_.refresh();
  const Config& config = site_.config;
  std::vector<LimitUse> all;
  for (const auto& [scope, set] : all_scopes(config)) {
    const auto add = [&](const std::string& resource, std::int64_t limit,
                         std::optional<std::int64_t> used = {}) {
      all.push_back({table_of(scope), resource, limit, used});
    };
    for (const auto& [name, most] : set->amounts) add(name, most, holdings_.use({scope, name}));
    if (set->walltime) add("walltime", set->walltime->count());
    if (set->queue_time) add("queue_time", set->queue_time->count());
    if (set->array_size) add("array_size", *set->array_size);
    if (scope.level == Level::tenant && weight_of(config, scope.name) != 1)
      add("weight", weight_of(config, scope.name));
  }
  return all;
}

}  // namespace spillway

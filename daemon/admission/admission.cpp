#include "daemon/admission/admission.hpp"

#include <algorithm>

#include "daemon/admission/closures.hpp"

namespace spillway {
namespace {

constexpr Seconds round_interval{1};

// A partition can open and close with each view, and each time is a report for every waiting job.
constexpr Millis review_pause_per_job{50};
constexpr std::int64_t reviews_per_part = 128;
constexpr Millis part_interval{100};

std::string known_delay(const Delays& delays, const Digest& digest, const QueueKey& queue) {
  if (const auto own = delays.by_job.find(digest); own != delays.by_job.end())
    return own->second.second;
  const auto shared = delays.by_queue.find(queue);
  return shared == delays.by_queue.end() ? "it is in line at the site" : shared->second;
}

}  // namespace

void Admission::reload_queues() {
  for (QueueKey& queue : context_.ports.journal.queues()) queues_.insert(std::move(queue));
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
  std::string closures = site_closure(context_);
  for (const auto& [name, partition] : context_.site.config.partitions)
    closures += partition_closure(context_, name);
  const std::int64_t version = context_.regime.terms_version();
  const bool reopened_or_closed =
      closures != reviewed_closures_ && context_.ticks() >= next_review_at_;
  if (version == reviewed_version_ && !reopened_or_closed) return;
  reviewed_version_ = version;
  reviewed_closures_ = std::move(closures);
  next_review_at_ = context_.ticks();
  reviewed_through_ = 0;
  changed_ = true;
}

// A part at a time, so that a long backlog does not hold up what is at its front.
void Admission::review_some() {
  if (!reviewed_through_ || context_.ticks() < next_part_at_) return;
  const auto woken = context_.ports.journal.wake_waiting(*reviewed_through_, reviews_per_part);
  const bool more = std::ssize(woken) == reviews_per_part;
  reviewed_through_ = more ? std::optional{woken.back()} : std::nullopt;
  if (more) next_part_at_ = context_.ticks() + part_interval;
  next_review_at_ += std::ssize(woken) * review_pause_per_job;
}

// Money has its ceiling, but nothing else bounds the runs of a job that requeues itself.
void Admission::limit_requeues(Job& job) {
  if (!job.request.spec.requeue || job.row.phase != Phase::active || job.stop) return;
  const Config& config = context_.site.config;
  const auto counts_units = [](const Limit& limit) {
    return limit.gauge.resource == resource::budget_units;
  };
  if (std::ranges::none_of(limits_on(config, job.row.tenant, job.row.partition), counts_units))
    return;
  const std::int64_t granted =
      entry_of(config, job.row.partition, job.row.need).at(resource::budget_units);
  if (units_of(config, job.row.partition, context_.ports.journal.billed(job.row.digest).quantities)
          .micros <= granted)
    return;
  context_.stop(job, JobState::cancelled,
                "its runs have used the " + in_words(resource::budget_units, granted) +
                    " that it was admitted for");
}

void Admission::count(Job& job) {
  limit_requeues(job);
  changed_ |= holdings_.recount(job);
  arrays_.track(job);
  if (job.row.phase == Phase::waiting && !job.row.blocked) {
    queues_.insert(queue_of(job));
    changed_ = true;
  }
  if (job.row.phase == Phase::finished && job.row.admitted_at && has_started(job)) {
    shares_.note_duration((context_.ports.clock.now() - *job.row.admitted_at) * job.peak_width /
                          std::ssize(job.tasks));
  }
}

void Admission::admit() {
  if (!changed_ && context_.ticks() < next_round_at_) return;
  next_round_at_ = context_.ticks() + round_interval;
  Round round{context_, holdings_, shares_, arrays_, door_};
  const Delays before = std::exchange(delays_, round.run(queues_));
  changed_ = round.was_cut_short();
  for (const auto& [digest, delay] : delays_.by_job) {
    if (delay.second != known_delay(before, digest, delay.first)) context_.load(digest);
  }
}

void Admission::settle(const Job& job, bool charged) {
  changed_ |= holdings_.recount(job);
  changed_ |= holdings_.settle(job, charged);
  arrays_.track(job);
}

std::string Admission::delay_of(const Job& job) const {
  const std::string why = closure(context_, queue_of(job));
  return why.empty() ? known_delay(delays_, job.row.digest, queue_of(job)) : why;
}

std::vector<LimitUse> Admission::limits() {
  changed_ |= holdings_.refresh();
  const Config& config = context_.site.config;
  std::vector<LimitUse> all;
  for (const auto& [scope, bounds] : all_scopes(config)) {
    const auto add = [&](const std::string& resource, std::int64_t limit,
                         std::optional<std::int64_t> used = {}) {
      all.push_back({table_of(scope), resource, limit, used});
    };
    for (const auto& [name, most] : bounds->amounts) add(name, most, holdings_.use({scope, name}));
    if (bounds->walltime) add("walltime", bounds->walltime->count());
    if (bounds->queue_time) add("queue_time", bounds->queue_time->count());
    if (bounds->array_size) add("array_size", *bounds->array_size);
    if (scope.level == Level::tenant && weight_of(config, scope.name) != 1)
      add("weight", weight_of(config, scope.name));
  }
  return all;
}

}  // namespace spillway

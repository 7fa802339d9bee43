#include "daemon/admission/round.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/admission/room.hpp"

namespace spillway {
namespace {

// Jobs that a queue may pass over for one that needs no GPUs, or less of the budget.
constexpr std::int64_t look_ahead = 32;

// An array widens by this part of its room at a time, so that rivals get their turns.
constexpr std::int64_t widening_steps = 8;

constexpr std::int64_t plenty = std::numeric_limits<std::int64_t>::max();

bool is_needed_by_all(const Gauge& gauge) {
  return !resource::is_budget(gauge.resource) && !gauge.resource.starts_with(resource::gpus);
}

}  // namespace

Delays Round::run(std::set<QueueKey>& queues) {
  std::erase_if(queues, [&](const QueueKey& queue) {
    if (closures_.of(queue)) return false;
    const bool room_is_known = queue.track == Track::ordinary || !slurm_.partitions.empty();
    if (room_is_known && entrance_.is_clear(queue)) return !enter_next(queue, 0, 0);
    cut_short_ = true;
    return false;
  });
  for (const Job* job : arrays_.all()) enter_array(*job);

  while (!line_.empty()) {
    auto first = line_.extract(line_.begin());
    Candidate& candidate = first.mapped();
    // Its tenant may have had another's turn since it was ranked.
    if (const Rank rank = rank_of(candidate); rank > first.key()) {
      line_.emplace(rank, std::move(candidate));
    } else if (reject_if_crowded_out(candidate)) {
      enter_next(candidate.queue, candidate.position, candidate.passed_over);
    } else if (!fits_beside_heads(candidate)) {
      keep_out(candidate);
    } else if (const Limit* obstacle = obstacle_of(candidate, rank.borrows)) {
      hold_back(candidate, *obstacle);
    } else if (candidate.array) {
      widen(std::move(candidate), rank.borrows);
    } else {
      admit(candidate);
    }
  }

  if (!cut_short_ || !contests_.empty()) shares_.set_contests(std::move(contests_));
  for (const Shortage& shortage : shortages_) arrays_.make_room(shortage);
  arrays_.keep_within_limits();
  return std::move(delays_);
}

bool Round::enter_next(const QueueKey& queue, std::int64_t after, std::int64_t passed_over) {
  const Config& config = site_.config;
  const auto next = journal_.next_in(queue, after);
  if (!next) return false;
  if (!check_limits(config, queue.tenant, queue.partition, next->need)) {
    // The settings have changed since it was reviewed, which will take it out of the queue.
    journal_.set_alarm(next->digest, {});
    cut_short_ = true;
    return true;
  }
  enter({.queue = queue,
         .position = next->position,
         .digest = next->digest,
         .amounts = taken_on_admission(config, queue.partition, next->need),
         .passed_over = passed_over});
  return true;
}

void Round::enter_array(const Job& job) {
  const std::int64_t wish = arrays_.wish_of(job);
  if (wish == 0) return;
  holdings_.recount(job);  // An attempt may have begun since it was counted.
  enter({.queue = queue_of(job),
         .position = job.row().position,
         .amounts = held_by(job.row().need.largest, job.row().need.gpu_types),
         .array = &job,
         .wish = wish});
}

void Round::enter(Candidate candidate) {
  candidate.limits = limits_on(site_.config, candidate.queue.tenant, candidate.queue.partition);
  if (candidate.queue.track == Track::head) {
    std::ranges::move(limits_on_heads(candidate.limits), std::back_inserter(candidate.limits));
    for (Limit& half : limits_on_heads(size_of(candidate.queue.partition))) {
      // One head always fits, since its children may run in another partition.
      half.most = std::max(half.most, amount_of(candidate.amounts, half.gauge.resource));
      candidate.limits.push_back(std::move(half));
    }
  }
  std::erase_if(candidate.limits, [&](const Limit& limit) {
    return amount_of(candidate.amounts, limit.gauge.resource) == 0;
  });
  const Rank rank = rank_of(candidate);
  line_.emplace(rank, std::move(candidate));
}

const Partition* Round::surveyed(const std::string& partition) const {
  const auto found = std::ranges::find(slurm_.partitions, partition, &Partition::name);
  return found == slurm_.partitions.end() ? nullptr : &*found;
}

std::vector<Limit> Round::size_of(const std::string& partition) const {
  std::vector<Limit> all;
  if (const Partition* found = surveyed(partition)) {
    for (const auto& [name, most] : capacity_of(*found))
      all.push_back({{{Level::partition, partition}, name}, most});
  }
  return all;
}

bool Round::fits_beside_heads(const Candidate& candidate) {
  if (candidate.array) return true;
  // Otherwise workflows that overlap could keep a large job out for ever.
  if (candidate.queue.track == Track::head) return !awaited_.contains(candidate.queue.partition);
  const auto held = [&](const char* name) {
    return holdings_.use({{Level::partition, candidate.queue.partition}, seated(name)});
  };
  Allocation heads{.cpus = held(resource::cpus)};
  const Partition* partition = surveyed(candidate.queue.partition);
  if (heads.cpus == 0 || !partition) return true;
  heads.memory_mib = held(resource::memory);
  heads.gpus[untyped_gpu] = held(resource::gpus);
  // Most jobs need not be read from the journal for this.
  if (leaves_nodes(heads, amount_of(candidate.amounts, resource::nodes), *partition)) return true;
  const Job* job = jobs_.load(candidate.digest);
  return !job || !never_sent(*job) || fits_beside(heads, job->request().spec.resources, *partition);
}

// In Slurm it would pend until heads end, and hold limits that their children need.
void Round::keep_out(const Candidate& candidate) {
  if (candidate.queue.track == Track::child) {
    jobs_.stop(*jobs_.load(candidate.digest), JobState::rejected,
               {ReasonCode::workflow_heads,
                "it does not fit the nodes beside the running heads of workflows; ask for fewer "
                "nodes, or less of each"});
    enter_next(candidate.queue, candidate.position, candidate.passed_over);
    return;
  }
  if (candidate.queue.track == Track::head) {
    delays_.by_queue[candidate.queue] = {
        ReasonCode::workflow_heads, "a job ahead of it waits for the running workflows to end"};
    delays_.by_job[candidate.digest] = {candidate.queue, delays_.by_queue[candidate.queue]};
    return;
  }
  awaited_.insert(candidate.queue.partition);
  if (candidate.passed_over < look_ahead)
    enter_next(candidate.queue, candidate.position, candidate.passed_over + 1);
  delays_.by_job[candidate.digest] = {
      candidate.queue,
      {ReasonCode::workflow_heads, "it needs nodes on which heads of workflows are running"}};
}

// A child that cannot run until heads end would keep its own head waiting until its time limit.
bool Round::reject_if_crowded_out(const Candidate& candidate) {
  if (candidate.queue.track != Track::child || candidate.array) return false;
  for (const auto& [gauge, most, soft] : candidate.limits) {
    const std::int64_t heads = holdings_.use(of_heads(gauge));
    const std::int64_t left = std::max<std::int64_t>(most - heads - holdings_.spent(gauge), 0);
    const std::int64_t needed = amount_of(candidate.amounts, gauge.resource);
    if (soft || heads == 0 || needed <= left) continue;
    const Job* job = jobs_.load(candidate.digest);
    if (!job || !never_sent(*job)) return false;
    jobs_.stop(
        *job, JobState::rejected,
        {ReasonCode::workflow_heads,
         fmt::format(
             "it could take {}, and the running heads of workflows leave only {}; ask for less",
             in_words(gauge.resource, needed), in_words(gauge.resource, left))});
    return true;
  }
  return false;
}

// How many of its kind would fit. An array is already counted for tasks that it is about to lose.
std::int64_t Round::room_for(const Candidate& candidate, const Limit& limit) {
  const std::int64_t each = candidate.amounts.at(limit.gauge.resource);
  const std::int64_t spare =
      candidate.array
          ? std::max<std::int64_t>(tasks_at_once(*candidate.array) - candidate.array->width(), 0)
          : 0;
  return std::max<std::int64_t>(limit.most - holdings_.use(limit.gauge) + spare * each, 0) / each;
}

Round::Rank Round::rank_of(const Candidate& candidate) {
  const auto is_beyond = [&](const Limit& limit) {
    // A job that is larger than its tenant's whole quota would otherwise never get a turn.
    return limit.soft && room_for(candidate, limit) == 0 && holdings_.use(limit.gauge) > 0;
  };
  return {std::ranges::any_of(candidate.limits, is_beyond),
          shares_.standing(candidate.queue.tenant, candidate.limits, candidate.amounts),
          candidate.position};
}

// Only the innermost scope that it lacks is reserved: to keep the site empty for a job that its own
// tenant's limit holds back would help nobody.
const Limit* Round::obstacle_of(const Candidate& candidate, bool borrows) {
  const auto lacks = [&](const Limit& limit) {
    return !limit.soft && room_for(candidate, limit) == 0;
  };
  // A budget does not come free by waiting, and heads end only if others run, so neither reserves.
  for (const Limit& limit : candidate.limits) {
    if ((resource::is_budget(limit.gauge.resource) || is_of_heads(limit.gauge)) && lacks(limit))
      return &limit;
  }
  const Limit* obstacle = nullptr;
  for (const Limit& limit : candidate.limits) {
    if (obstacle && limit.gauge.scope != obstacle->gauge.scope) break;
    const auto reserved = reserved_.find(limit.gauge);
    if (reserved != reserved_.end() ? candidate.array && !reserved->second && !lacks(limit)
                                    : !lacks(limit))
      continue;
    if (!obstacle) obstacle = &limit;
    const std::int64_t needed = candidate.amounts.at(limit.gauge.resource);
    if (needed > limit.most - holdings_.use({limit.gauge.scope, parked(limit.gauge.resource)}))
      continue;
    const Shortage shortage{limit, candidate.queue.tenant, needed, borrows};
    const bool shared = limit.gauge.scope.level != Level::tenant;
    if (shared) {
      Shares::Contest& contest = contests_[limit.gauge];
      contest.most = limit.most;
      contest.largest = std::max(contest.largest, needed);
      contest.waiting.insert(candidate.queue.tenant);
    }
    if (reserved != reserved_.end()) continue;
    const bool relievable = reserved_[limit.gauge] = arrays_.could_relieve(shortage);
    if (shared && relievable) shortages_.push_back(shortage);
  }
  return obstacle;
}

void Round::admit(const Candidate& candidate) {
  if (!entrance_.is_clear(candidate.queue)) {
    // It keeps its turn while other jobs of its own are still on their way in.
    cut_short_ = true;
    return;
  }
  if (const Job* job = entrance_.let_in(candidate.digest)) {
    holdings_.count_submit(*job);
    holdings_.recount(*job);
    arrays_.track(*job);
    enter_array(*job);
  }
  enter_next(candidate.queue, candidate.position, candidate.passed_over);
}

void Round::widen(Candidate candidate, bool borrows) {
  std::int64_t room = plenty;
  for (const Limit& limit : candidate.limits) {
    if (!limit.soft || !borrows) room = std::min(room, room_for(candidate, limit));
  }
  const std::int64_t more =
      std::clamp<std::int64_t>(line_.empty() ? room : room / widening_steps, 1, candidate.wish);
  arrays_.set_width(*candidate.array, candidate.array->width() + more);
  candidate.wish -= more;
  if (candidate.wish > 0) enter(std::move(candidate));
}

void Round::hold_back(const Candidate& candidate, const Limit& obstacle) {
  if (candidate.array) return;
  Explanation why = reached(obstacle);
  if (is_needed_by_all(obstacle.gauge)) {
    delays_.by_queue[candidate.queue] = why;
  } else if (candidate.passed_over < look_ahead) {
    enter_next(candidate.queue, candidate.position, candidate.passed_over + 1);
  }
  delays_.by_job[candidate.digest] = {candidate.queue, std::move(why)};
}

}  // namespace spillway

#include "daemon/monitor/disk_watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "adapters/log/log.hpp"

namespace spillway {
namespace {

constexpr Seconds look_interval{1};
// A hung file system holds up a result no longer.
constexpr Seconds look_patience{2};
constexpr Seconds count_patience{130};
// A script can take a while to fail once its write has.
constexpr Seconds aftermath{60};
constexpr std::size_t spells_max = 64;
constexpr std::int64_t counts_at_once = 4;
// Others write to the same file system, so this keeps the counting to a tenth of the time.
constexpr int rest_per_count = 10;
constexpr std::int64_t consumed_max = std::int64_t{1} << 61;

bool has_failed(const Task& task) {
  return !task.runs().empty() && task.runs().back().start() &&
         task.runs().back().state() == SlurmState::failed;
}

}  // namespace

bool DiskWatch::holds_up(Job& job) {
  if (std::ranges::none_of(job.tasks(), [](const auto& entry) {
        return !entry.second.outcome() && has_failed(entry.second);
      })) {
    return false;
  }
  const Wait wait =
      waits_.try_emplace(job.row().digest, slurm_.last_view, clock_.ticks()).first->second;
  const Millis waited = clock_.ticks() - wait.since;
  const bool lacks_look = looked_after_view_ < wait.view && waited < look_patience;
  const auto is_undecided = [&](const auto& entry) {
    const Task& task = entry.second;
    return !task.outcome() && has_failed(task) && !was_broken(job, task.runs().back()) &&
           (!spells_.back().is_suspect.contains(job.row().tenant) ||
            spells_.back().last_seen <= task.runs().back().until());
  };
  const bool lacks_count =
      is_full() && waited < count_patience && std::ranges::any_of(job.tasks(), is_undecided);
  if (lacks_look || lacks_count) {
    look_at_ = lacks_look ? Ticks{} : look_at_;
    return true;
  }
  // After a hang, the wait stays spent for as long as the task is open.
  if (looked_after_view_ >= wait.view) waits_.erase(job.row().digest);
  for (auto& [index, task] : job.tasks()) {
    for (Run& run : task.runs()) {
      if (!task.outcome() && run.gave_up() && was_broken(job, run)) run.excuse();
    }
  }
  return false;
}

bool DiskWatch::was_broken(const Job& job, const Run& run) const {
  bool is_broken = false;
  for (const FullSpell& spell : spells_) {
    if (run.until() < spell.from ||
        (spell.until && (run.start() > spell.until || run.until() > *spell.until + aftermath)))
      continue;
    const auto counted = spell.is_suspect.find(job.row().tenant);
    if (counted != spell.is_suspect.end() && counted->second) return false;
    // With nobody to blame, a run could have filled the disk itself, with a file that it had
    // removed.
    is_broken |=
        spell.has_culprit || (counted != spell.is_suspect.end() && spell.last_seen > run.until());
  }
  return is_broken;
}

void DiskWatch::excuse_if_broken(const Job& job, Task& task, Status& outcome) const {
  if (outcome.state != JobState::failed || !has_failed(task) ||
      !was_broken(job, task.runs().back()))
    return;
  task.runs().back().excuse();
  outcome.explain(
      {ReasonCode::disk_full, outcome.reason + "; the site's disk was full, so this run is free"});
}

void DiskWatch::act() {
  if (!slurm_.controller || clock_.ticks() < look_at_) return;
  look_at_ = clock_.ticks() + look_interval;
  std::erase_if(waits_, [&](const auto& entry) { return !jobs_.find(entry.first); });
  std::map<std::string, JobFolder> tenants;
  for (const Job* job : jobs_.active()) {
    if (!tenants.contains(job->row().tenant) &&
        (is_running(*job) || waits_.contains(job->row().digest)))
      tenants[job->row().tenant] = {job->row().tenant, job->row().user};
  }
  if (!waits_.empty()) wake_waiting();
  for (const auto& [name, tenant] : tenants) {
    Writer& writer = writers_.try_emplace(name, Writer{.counted_at = clock_.ticks()}).first->second;
    if (counting_ < counts_at_once && is_count_due(name, writer)) count(tenant, writer);
  }
  const auto take_space = [this, view = slurm_.last_view](const Space& space, Timestamp asked_at) {
    looked_after_view_ = view;
    take(space, asked_at);
    wake_waiting();
  };
  // A full spell must end, also if no job is left to look for.
  workspace_watch_.look(!tenants.empty() || is_full(), take_space);
}

void DiskWatch::take(const Space& space, Timestamp asked_at) {
  const auto drop = [&](Volume Space::* volume) {
    return std::max<std::int64_t>((space_.value_or(space).*volume).room() - (space.*volume).room(),
                                  0);
  };
  const std::int64_t consumed = std::max(drop(&Space::scratch), drop(&Space::home));
  space_ = space;
  const bool was_full = is_full();
  if (!space.scratch.is_full() && !space.home.is_full()) {
    had_room_at_ = asked_at;
    if (was_full) spells_.back().until = slurm_.controller->now;
  } else if (!was_full) {
    if (spells_.size() == spells_max) spells_.pop_front();
    spells_.push_back({had_room_at_});
    audit_.add("disk_full", {}, {},
               "runs that fail now are free, but for a tenant that is over its quota");
    log::warn("{}", problem());
    look_at_ = {};
  }
  if (is_full()) spells_.back().last_seen = asked_at;
  for (auto& [tenant, writer] : writers_) {
    const bool was_due = is_count_due(tenant, writer);
    writer.consumed = std::min(writer.consumed + consumed, consumed_max);
    if (!was_due && is_count_due(tenant, writer)) look_at_ = {};
  }
}

bool DiskWatch::is_count_due(const std::string& tenant, const Writer& writer) const {
  if (writer.counting || !space_) return false;
  const Ticks now = clock_.ticks();
  const bool rested = now >= writer.rest_until;
  if (is_full() && !spells_.back().is_suspect.contains(tenant)) return true;
  // The less is left, the less may go before the next count.
  if (writer.consumed > std::min(space_->scratch.room(), space_->home.room()) / 4) return true;
  return rested && (writer.consumed > writer.headroom ||
                    now - writer.counted_at >= site_.config.storage.check_interval);
}

void DiskWatch::count(const JobFolder& tenant, Writer& writer) {
  writer.counting = true;
  writer.consumed = 0;
  ++counting_;
  workspace_.weigh(
      tenant, true,
      [this, &writer, name = tenant.tenant, asked = clock_.ticks()](const Result<Space>& space) {
        writer.counting = false;
        --counting_;
        writer.counted_at = clock_.ticks();
        writer.rest_until = writer.counted_at + (writer.counted_at - asked) * rest_per_count;
        if (!space) return;
        writer.headroom = std::max<std::int64_t>(space->headroom, 0);
        if (is_full()) {
          spells_.back().is_suspect[name] |= space->excess || space->has_closed_folder;
          spells_.back().has_culprit |= space->excess.has_value();
        }
        if (space->excess) stop_jobs_of(name, *space->excess);
        wake_waiting();
      });
}

void DiskWatch::stop_jobs_of(const std::string& tenant, const Error& excess) {
  for (const Job* job : jobs_.active()) {
    if (job->row().tenant != tenant || job->stop() || !is_running(*job)) continue;
    jobs_.stop(*job, JobState::cancelled,
               {ReasonCode::over_quota, "the site stopped it, since " + to_string(excess)});
    audit_.add("over_quota", tenant, job->row().id, excess.cause, ReasonCode::over_quota);
  }
}

void DiskWatch::wake_waiting() {
  for (const auto& [digest, wait] : waits_) {
    jobs_.touch(digest);
  }
}

std::string DiskWatch::problem() const {
  if (!is_full()) return {};
  return fmt::format(
      "the file system of the {} is full, so jobs that write to it fail; make room there",
      space_->scratch.is_full() ? "workspace" : "homes");
}

}  // namespace spillway

#include "daemon/archivist.hpp"

#include <algorithm>
#include <set>

#include "core/limits.hpp"
#include "daemon/job/evidence.hpp"
#include "daemon/watcher.hpp"

namespace spillway {
namespace {

constexpr Seconds search_interval{1};
// slurmdbd may commit a moment after it has acknowledged a record.
constexpr Seconds commit_delay{3};
// CPU time is never billed, so it may not hold up a job's end for long.
constexpr Seconds cpu_time_patience{3};
// Allows for clocks that differ or step.
constexpr std::chrono::days window_margin{1};
constexpr std::size_t ids_max = 500;

// Time in which slurmdbd did not answer is no time in which it had the chance to catch up.
void forget_answers(Job& job) {
  for (auto& [index, task] : job.tasks) {
    for (Run& run : task.runs) run.first_answer = run.first_caught_up = std::nullopt;
  }
}

}  // namespace

bool Archivist::wants_cpu_time(const Run& run) const {
  return context_.controller->has_accounting && !outage_.active() && run.start &&
         has_ended(run.state) && !declined(run) && !run.completing && !run.cpu_looked_up;
}

bool Archivist::holds_up(const Task& task) const {
  const bool slow = asked_at_ && context_.ticks() - *asked_at_ > cpu_time_patience;
  return std::ranges::any_of(task.runs, [&](const Run& run) {
    return awaits_record(run) || (wants_cpu_time(run) && !slow);
  });
}

void Archivist::consider(Job& job) {
  wanted_ |= job.in_view && std::ranges::any_of(job.tasks, [&](const auto& entry) {
               return !entry.second.outcome && holds_up(entry.second);
             });
}

AccountingQuery Archivist::next_query(bool searching) {
  AccountingQuery query{.since = context_.controller->now, .optional = true};
  std::set<std::string> users;
  std::set<SlurmJobId> ids;
  for (Job* job : context_.jobs.active()) {
    for (auto& [index, task] : job->tasks) {
      for (Run& run : task.runs) {
        run.in_query =
            job->in_view && !task.outcome &&
            (awaits_record(run) ? searching : wants_cpu_time(run) && ids.size() < ids_max);
        if (!run.in_query) continue;
        query.optional &= !awaits_record(run);
        users.insert(job->row.user);
        ids.insert(run.id);
        // An attempt from before a restore has no known time, but it came after the request.
        const Attempt* attempt = find_attempt(*job, run.token);
        const bool timed = attempt && attempt->sent_at != Timestamp{};
        query.since = std::min(
            query.since, timed ? attempt->sent_at : job->row.expires_at - limits::request_lifetime);
      }
    }
  }
  query.since -= window_margin;
  query.users.assign(users.begin(), users.end());
  if (!ids.contains(SlurmJobId{}) && ids.size() <= ids_max)
    query.ids.assign(ids.begin(), ids.end());
  query.optional &= !query.ids.empty();
  return query;
}

void Archivist::act() {
  if (outage_.active() && !context_.controller->has_accounting) outage_.recovered(context_.ticks());
  if (!(wanted_ || outage_.active()) || asked_at_ || !outage_.may_try(context_.ticks())) return;
  wanted_ = false;
  const bool searching = context_.ticks() >= search_at_;
  AccountingQuery query = next_query(searching);
  const auto& tenants = context_.site.config.tenants;
  if (query.users.empty() && outage_.active() && !tenants.empty()) {
    // Only an answer ends the outage, so ask although no job needs it.
    query.users = {tenants.begin()->second.user};
    query.since = context_.controller->now;
  }
  if (query.users.empty()) return;
  asked_at_ = context_.ticks();
  context_.ports.scheduler.read_accounting(
      query, [this, searching, optional = query.optional](const Result<AccountingView>& view) {
        // A wide search is heavy, so slurmdbd gets a rest in proportion.
        const Millis took = context_.ticks() - *std::exchange(asked_at_, std::nullopt);
        if (searching)
          search_at_ =
              context_.ticks() + std::clamp<Millis>(took * 4, search_interval, Seconds{60});
        take(view, optional);
      });
}

void Archivist::take(const Result<AccountingView>& view, bool optional) {
  if (view) {
    outage_.recovered(context_.ticks());
  } else {
    outage_.failed(view.error(), context_.ticks());
  }
  auto grouped = view ? by_request(view->jobs) : decltype(by_request({})){};
  for (Job* job : context_.jobs.active()) {
    context_.jobs.touch(*job);
    if (!view && !optional) forget_answers(*job);
    if (!view || !job->in_view) continue;
    auto& rows = grouped[job->row.digest];
    std::erase_if(rows, [&](const SlurmJob* row) { return row->user != job->row.user; });
    learn_from_accounting(*job, rows, *context_.controller);
    for (auto& [index, task] : job->tasks) {
      for (Run& run : task.runs) {
        if (!std::exchange(run.in_query, false)) continue;
        run.cpu_looked_up |= has_ended(run.state);
        if (!awaits_record(run)) continue;
        count_answer(run, view->caught_up);
        task.dirty |= run.searched;
      }
    }
  }
}

// The controller holds records back while slurmdbd is down, so one empty answer proves nothing.
void Archivist::count_answer(Run& run, bool caught_up) const {
  const Ticks now = context_.ticks();
  if (!run.first_answer) run.first_answer = now;
  if (caught_up && !run.first_caught_up) run.first_caught_up = now;
  run.searched = (run.first_caught_up && now - *run.first_caught_up >= commit_delay) ||
                 now - *run.first_answer >= context_.site.config.metering.accounting_wait;
}

}  // namespace spillway

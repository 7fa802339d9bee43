#include "daemon/monitor/accounting_poller.hpp"

#include <algorithm>
#include <set>

#include "core/base/input_limits.hpp"
#include "daemon/job/evidence.hpp"
#include "daemon/monitor/queue_poller.hpp"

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
  for (auto& [index, task] : job.tasks()) {
    for (Run& run : task.runs()) run.seen.first_answer = run.seen.first_caught_up = std::nullopt;
  }
}

// An attempt from before a restore has no known time, but it came after the request.
Timestamp earliest_submit(const Job& job, const Run& run) {
  const Attempt* attempt = job.find_attempt(run.token());
  const bool timed = attempt && attempt->sent_at != Timestamp{};
  return timed ? attempt->sent_at : job.row().expires_at - limits::request_lifetime;
}

}  // namespace

bool AccountingPoller::wants_cpu_time(const Run& run) const {
  return slurm_.controller->has_accounting && !outage_.active() && run.start() && run.has_ended() &&
         !run.declined() && !run.seen.completing && !run.seen.cpu_looked_up;
}

bool AccountingPoller::holds_up(const Task& task) const {
  const bool slow = asked_at_ && clock_.ticks() - *asked_at_ > cpu_time_patience;
  return std::ranges::any_of(task.runs(), [&](const Run& run) {
    return run.awaits_record() || (wants_cpu_time(run) && !slow);
  });
}

void AccountingPoller::consider(const Job& job) {
  wanted_ |= job.seen.in_view && std::ranges::any_of(job.tasks(), [&](const auto& entry) {
               return !entry.second.outcome() && holds_up(entry.second);
             });
}

AccountingQuery AccountingPoller::next_query(bool searching) {
  AccountingQuery query{.since = slurm_.controller->now, .optional = true};
  std::set<std::string> users;
  std::set<SlurmJobId> ids;
  const auto add_runs_of = [&](Job& job) {
    for (auto& [index, task] : job.tasks()) {
      for (Run& run : task.runs()) {
        run.seen.in_query =
            job.seen.in_view && !task.outcome() &&
            (run.awaits_record() ? searching : wants_cpu_time(run) && ids.size() < ids_max);
        if (!run.seen.in_query) continue;
        query.optional &= !run.awaits_record();
        users.insert(job.row().user);
        ids.insert(run.id());
        query.since = std::min(query.since, earliest_submit(job, run));
      }
    }
  };
  for (const Job* job : jobs_.active()) jobs_.annotate(*job, add_runs_of);
  query.since -= window_margin;
  query.users.assign(users.begin(), users.end());
  if (!ids.contains(SlurmJobId{}) && ids.size() <= ids_max)
    query.ids.assign(ids.begin(), ids.end());
  query.optional &= !query.ids.empty();
  return query;
}

void AccountingPoller::act() {
  if (outage_.active() && !slurm_.controller->has_accounting) outage_.recovered(clock_.ticks());
  if (!(wanted_ || outage_.active()) || asked_at_ || !outage_.may_try(clock_.ticks())) return;
  wanted_ = false;
  const bool searching = clock_.ticks() >= search_at_;
  AccountingQuery query = next_query(searching);
  const auto& tenants = site_.config.tenants;
  if (query.users.empty() && outage_.active() && !tenants.empty()) {
    // Only an answer ends the outage, so ask although no job needs it.
    query.users = {tenants.begin()->second.user};
    query.since = slurm_.controller->now;
  }
  if (query.users.empty()) return;
  asked_at_ = clock_.ticks();
  scheduler_.read_accounting(
      query, [this, searching, optional = query.optional](const Result<AccountingView>& view) {
        // A wide search is heavy, so slurmdbd gets a rest in proportion.
        const Millis took = clock_.ticks() - *std::exchange(asked_at_, std::nullopt);
        if (searching)
          search_at_ = clock_.ticks() + std::clamp<Millis>(took * 4, search_interval, Seconds{60});
        take(view, optional);
      });
}

void AccountingPoller::take(const Result<AccountingView>& view, bool optional) {
  if (view) {
    outage_.recovered(clock_.ticks());
  } else {
    outage_.failed(view.error(), clock_.ticks());
  }
  auto grouped = view ? by_request(view->jobs) : decltype(by_request({})){};
  for (const Job* active : jobs_.active()) {
    Job* job = &jobs_.touch(*active);
    if (!view && !optional) forget_answers(*job);
    if (!view || !job->seen.in_view) continue;
    auto& rows = grouped[job->row().digest];
    std::erase_if(rows, [&](const SlurmJob* row) { return !is_record_of(*job, *row, site_); });
    learn_from_accounting(*job, rows, *slurm_.controller);
    for (auto& [index, task] : job->tasks()) {
      for (Run& run : task.runs()) {
        if (!std::exchange(run.seen.in_query, false)) continue;
        run.seen.cpu_looked_up |= run.has_ended();
        if (!run.awaits_record()) continue;
        count_answer(run, view->caught_up);
      }
    }
  }
}

// The controller holds records back while slurmdbd is down, so one empty answer proves nothing.
void AccountingPoller::count_answer(Run& run, bool caught_up) const {
  const Ticks now = clock_.ticks();
  if (!run.seen.first_answer) run.seen.first_answer = now;
  if (caught_up && !run.seen.first_caught_up) run.seen.first_caught_up = now;
  if ((run.seen.first_caught_up && now - *run.seen.first_caught_up >= commit_delay) ||
      now - *run.seen.first_answer >= site_.config.metering.accounting_wait)
    run.give_up_search();
}

}  // namespace spillway

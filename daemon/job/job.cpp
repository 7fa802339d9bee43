#include "daemon/job/job.hpp"

#include <algorithm>

namespace spillway {
namespace {

constexpr std::size_t attempts_adopted_max = 2000;

}  // namespace

const Stop* JobProgress::stop() const {
  if (const auto* ending = std::get_if<Ending>(&state)) return &ending->stop;
  const auto* finished = std::get_if<Finished>(&state);
  return finished && finished->stop ? &*finished->stop : nullptr;
}

const Attempt* JobProgress::find_attempt(const std::string& token) const {
  const auto found = std::ranges::find(attempts, token, &Attempt::token);
  return found == attempts.end() ? nullptr : &*found;
}

Job::Job(JobRow row, JobProgress progress, JobRequest request, std::string signed_request)
    : row_(std::move(row)),
      progress_(std::move(progress)),
      request_(std::move(request)),
      script_bytes_(request_.spec.script.data.size()),
      signed_request_(std::move(signed_request)) {
  if (const auto terms = peek_amendment(progress_->amendment); terms && !request_.ledger.empty())
    request_ = amended(std::move(request_), *terms);
  for (const TaskIndex index : tasks_of(request_.spec)) tasks_[index];
  if (!has_large_script()) return;
  std::string{}.swap(request_.spec.script.data);  // Assigning would keep the buffer.
}

Phase Job::phase() const {
  const auto& state = progress_->state;
  if (std::holds_alternative<JobProgress::Finished>(state)) return Phase::finished;
  const auto* ending = std::get_if<JobProgress::Ending>(&state);
  const bool is_admitted =
      ending ? ending->is_admitted : std::holds_alternative<JobProgress::Admitted>(state);
  return is_admitted ? Phase::active : Phase::waiting;
}

const Attempt* Job::find_attempt(const std::string& token) const {
  return progress_->find_attempt(token);
}

const Attempt* Job::attempt_in_flight() const {
  return !attempts().empty() && attempts().back().is_in_flight() ? &attempts().back() : nullptr;
}

Task* Job::find_task(TaskIndex index) {
  const auto found = tasks_.find(index);
  return found == tasks_.end() ? nullptr : &found->second;
}

void Job::admit() {
  expect(phase() != Phase::finished, "a finished job stays so");
  auto& state = progress_.change().state;
  if (auto* ending = std::get_if<JobProgress::Ending>(&state)) {
    ending->is_admitted = true;
  } else {
    state = JobProgress::Admitted{};
  }
}

void Job::send_back() {
  expect(phase() == Phase::active && !stop() && never_sent(*this),
         "only a job that cannot be in Slurm waits again");
  JobProgress& progress = progress_.change();
  progress.state = JobProgress::Waiting{};
  progress.width = progress.peak_width = 1;
}

void Job::finish() {
  expect(all_tasks_ended(*this) && !attempt_in_flight(), "nothing of a finished job is left");
  progress_.change().state = JobProgress::Finished{stop() ? std::optional{*stop()} : std::nullopt};
}

bool Job::request_stop(Stop stop) {
  expect(is_final(stop.state) && stop.why, "a job is stopped in a final state, with a reason");
  if (this->stop() || phase() == Phase::finished) return false;
  const bool is_admitted = phase() == Phase::active;
  progress_.change().state = JobProgress::Ending{std::move(stop), is_admitted};
  for (auto& [index, task] : tasks_) task.drop_retry();
  return true;
}

void Job::set_held(bool held) { progress_.set(&JobProgress::held, held); }

void Job::note_holds() { progress_.set(&JobProgress::uses_holds, true); }

void Job::set_leaving(bool is_leaving) { progress_.set(&JobProgress::is_leaving, is_leaving); }

void Job::clear_dependencies() { progress_.set(&JobProgress::cleared, true); }

void Job::note_dependency_states(std::vector<JobState> states) {
  states.resize(request_.spec.conditions.dependencies.size());
  waits.review_due |= states != progress_->dependency_states;
  progress_.set(&JobProgress::dependency_states, std::move(states));
}
void Job::finish_staging() { row_.set(&JobRow::staging, false); }

void Job::set_blocked(bool blocked) { row_.set(&JobRow::blocked, blocked); }

void Job::refuse_attempts(Explanation why) { progress_.set(&JobProgress::refusal, std::move(why)); }

void Job::postpone_expiry(Timestamp until) { row_.set(&JobRow::expires_at, until); }

void Job::recall() { row_.set(&JobRow::recalled, true); }

void Job::doubt_history() { row_.set(&JobRow::history_lost, true); }

void Job::take_position(std::int64_t position) { row_.set(&JobRow::position, position); }

void Job::note_admission(Timestamp at) {
  expect(phase() == Phase::active, "the job is admitted");
  row_.set(&JobRow::admitted_at, at);
}

void Job::set_width(std::int64_t width) {
  expect(width >= 1, "an array keeps one place");
  JobProgress& progress = progress_.change();
  progress.width = width;
  progress.peak_width = std::max(progress.peak_width, width);
  seen.peak_since_seen = std::max(seen.peak_since_seen, width);
}

void Job::note_queued(std::optional<Timestamp> since) {
  progress_.set(&JobProgress::queued_since, since);
}

void Job::note_reported(Status status) {
  progress_.change().reported = std::move(status);
  waits.has_news = true;
}

void Job::begin_attempt(Attempt attempt, const std::string& user) {
  expect(phase() == Phase::active && !stop(), "only an admitted job is sent to Slurm");
  expect(!attempt_in_flight(), "one attempt is in flight at a time");
  expect(attempt.number > progress_->attempts_made, "attempts count up");
  expect(user == row_->user || never_sent(*this), "a job that may be in Slurm keeps its user");
  row_.set(&JobRow::user, user);
  JobProgress& progress = progress_.change();
  progress.attempts_made = attempt.number;
  attempt.state = Attempt::Journaled{};
  progress.attempts.push_back(std::move(attempt));
  for (auto& [index, task] : tasks_) task.forget_claims();
  seen.in_view = false;
}

// The journal has an attempt in flight as unanswered, so these steps leave nothing to save.
template <class From>
Attempt& Job::attempt_in() {
  expect(!attempts().empty() && attempts().back().is<From>(), "an attempt skips no step");
  return progress_.advance().attempts.back();
}

void Job::begin_preparing() {
  expect(!progress_.is_unsaved(), "an attempt is journaled before it leaves the daemon");
  attempt_in<Attempt::Journaled>().state = Attempt::Preparing{};
}

void Job::finish_preparing(Launch launch) {
  attempt_in<Attempt::Preparing>().state = Attempt::Prepared{std::move(launch)};
  if (attempts().size() == 1) return;
  for (Attempt& attempt : progress_.change().attempts) {
    if (!attempt.is_in_flight()) attempt.state = Attempt::Superseded{attempt.slurm_job()};
  }
  for (auto& [index, task] : tasks_) {
    if (!task.outcome()) task.drop_trivial_runs();
  }
}

Launch Job::begin_submitting() {
  Attempt::State& state = attempt_in<Attempt::Prepared>().state;
  return std::get<Attempt::Prepared>(std::exchange(state, Attempt::Submitting{})).launch;
}

void Job::finish_submitting(std::optional<SlurmJobId> answer) {
  Attempt::State& state = attempt_in<Attempt::Submitting>().state;
  state = answer ? Attempt::State{Attempt::Known{*answer}} : Attempt::Unanswered{};
  progress_.change();
}

void Job::withdraw_attempt() {
  expect(attempt_in_flight() != nullptr, "only an attempt in flight is withdrawn");
  progress_.change().attempts.pop_back();
}

const Attempt* Job::recognise(const SlurmJob& row) {
  expect(!attempt_in_flight(), "Slurm's records wait until the submit has been answered");
  if (!find_attempt(row.token)) {
    // Slurm keeps a failed record of some submits that it refused.
    if (attempts().size() >= attempts_adopted_max ||
        (has_ended(row.state) && !row.start && row.state != SlurmState::cancelled)) {
      return nullptr;
    }
    doubt_history();
    JobProgress& progress = progress_.change();
    const std::int64_t number = parse_token(row.token)->number;
    progress.attempts_made = std::max(progress.attempts_made, number);
    progress.attempts.insert(progress.attempts.begin(),
                             {.number = number, .token = row.token, .nice = seen.least_nice});
  }
  const Attempt* attempt = find_attempt(row.token);
  if (attempt->slurm_job() == row.job) return attempt;
  Attempt& found = *std::ranges::find(progress_.change().attempts, row.token, &Attempt::token);
  found.state = found.is_superseded() ? Attempt::State{Attempt::Superseded{row.job}}
                                      : Attempt::Known{row.job};
  return attempt;
}

void Job::put_last(const std::string& token) {
  std::vector<Attempt>& all = progress_.change().attempts;
  const auto found = std::ranges::find(all, token, &Attempt::token);
  expect(found != all.end() && all.back().is<Attempt::Known>(), "Slurm has taken both attempts");
  std::rotate(found, found + 1, all.end());
}

void Job::note_deadline(const std::string& token) {
  if (find_attempt(token)->has_deadline) return;
  std::ranges::find(progress_.change().attempts, token, &Attempt::token)->has_deadline = true;
}

void Job::note_shown(const SlurmJob& row, const Controller& controller) {
  const Attempt* attempt = find_attempt(row.token);
  expect(attempt != nullptr, "the record was recognised");
  const auto changed = [&]() -> Attempt& {
    return *std::ranges::find(progress_.change().attempts, row.token, &Attempt::token);
  };
  // In its first second, a controller cannot be told from the next.
  if (controller.now > controller.started && attempt->seen_under != controller.started)
    changed().seen_under = controller.started;
  if (has_ended(row.state)) return;
  if (controller.rewrites_jobs && !attempt->granted) changed().granted = row.demand;
  if (attempt->qos == "" && !row.demand.qos.empty()) changed().qos = row.demand.qos;
}

bool Job::is_unsaved() const {
  return is_row_unsaved() || std::ranges::any_of(std::views::values(tasks_), &Task::is_unsaved);
}

void Job::saved() {
  row_.saved();
  progress_.saved();
  std::string{}.swap(signed_request_);
  has_unsaved_terms_ = false;
  for (auto& [index, task] : tasks_) task.saved();
}

JobFolder folder_of(const JobRow& row) {
  return {row.tenant, row.user, folder_name(row.id, row.digest)};
}

std::int64_t walltime_seconds(const Job& job) { return *job.request().spec.resources.minutes * 60; }

bool has_started(const Job& job) {
  const auto started_script = [](const Run& run) {
    return run.start() && !run.declined() && (!run.is_excused() || !run.is_brief());
  };
  return std::ranges::any_of(std::views::values(job.tasks()), [&](const Task& task) {
    const auto& outcome = task.outcome();
    return (outcome && (outcome->exit_code || outcome->state == JobState::lost)) ||
           std::ranges::any_of(task.runs(), started_script);
  });
}

bool is_running(const Job& job) {
  return std::ranges::any_of(std::views::values(job.tasks()), [](const Task& task) {
    return std::ranges::any_of(task.runs(), &Run::is_live);
  });
}

bool is_deferred(const Job& job) {
  return job.seen.queue_reason == held_by_user && !job.waits.obstacle &&
         (job.seen.deferral.why || job.seen.awaits_release || job.seen.awaits_funds);
}

std::int64_t open_tasks(const Job& job) {
  return std::ranges::count(std::views::values(job.tasks()), nullptr, &Task::outcome);
}

bool all_tasks_ended(const Job& job) {
  return std::ranges::all_of(std::views::values(job.tasks()), &Task::outcome);
}

std::int64_t signed_width(const Job& job) {
  const auto& array = job.request().spec.array;
  const std::int64_t tasks = std::ssize(job.tasks());
  return array && array->throttle > 0 ? std::min(array->throttle, tasks) : tasks;
}

}  // namespace spillway

#include "daemon/job/task.hpp"

#include <algorithm>

namespace spillway {
namespace {

constexpr std::size_t runs_max = 2000;
constexpr std::int64_t restarts_looked_back_max = 100;

}  // namespace

const Stop* Task::stop() const {
  const auto* ending = std::get_if<Ending>(&saved_->state);
  return ending ? &ending->stop : nullptr;
}

const Status* Task::outcome() const {
  const auto* ended = std::get_if<Ended>(&saved_->state);
  return ended ? &ended->outcome : nullptr;
}

bool Task::is_quiet() const {
  return !is_queued() && std::ranges::none_of(runs_, [](const Run& run) {
    return run.is_live() || run.seen.completing;
  });
}

const Finding* Task::finding() const {
  const auto* found = std::get_if<TaskSighting::Found>(&seen.claims);
  return found ? &found->finding : nullptr;
}

bool Task::needs_attempt() const {
  return finding() && std::get<TaskSighting::Found>(seen.claims).never_started;
}

void Task::request_stop(Explanation why) {
  if (stop() || outcome()) return;
  saved_.change().state = Ending{{JobState::cancelled, std::move(why)}};
  drop_retry();
}

void Task::end(Status outcome) {
  expect(!this->outcome(), "a task ends once");
  expect(is_final(outcome.state), "a task ends in a final state");
  saved_.change().state = Ended{std::move(outcome)};
  saved_.change().funding.reset();
}

void Task::clear_dependencies() { saved_.set(&Saved::cleared, true); }

void Task::fund() {
  expect(is_queued(), "only a pending task is funded");
  saved_.change().funding = Funding{seen.queued_as.token, seen.queued_as.restart};
}

void Task::note_hold_after_requeue(std::int64_t restart) {
  saved_.set(&Saved::held_again, true);
  saved_.set(&Saved::held_restart, std::optional{restart});
}

void Task::note_reported(Status status) {
  expect(!is_final(status.state) || outcome(), "only a task that has ended is reported so");
  saved_.set(&Saved::reported, std::move(status));
}

void Task::share_report(const Status& of_job) { saved_.advance().reported = of_job; }

Run* Task::find_run(const SlurmJob& row) {
  // The restart count of a started run is left out: accounting only estimates it.
  const auto found = std::ranges::find_if(runs_, [&](const Run& run) {
    return run.token() == row.token && run.start() == row.start && !run.is_placeholder() &&
           (row.start ? run.id() == row.id : run.restart() == row.restart);
  });
  return found == runs_.end() ? nullptr : &*found;
}

// A later attempt must not land in a slot that is already closed, or it would run for free.
RunId Task::with_slot(RunId id) const {
  const auto sibling = std::ranges::find(runs_, id.token, &Run::token);
  id.slot = id.restart + (sibling == runs_.end() ? std::max(closed_slots(), saved_->next_slot)
                                                 : sibling->slot() - sibling->restart());
  return id;
}

Run& Task::add_run(Run run) {
  expect(!outcome(), "a task that has ended gains no run");
  if (runs_.size() >= runs_max) runs_.erase(runs_.begin());
  forget_claims();
  return runs_.emplace_back(std::move(run));
}

// A run that Slurm requeued from its set-up has only a placeholder until accounting tells of it.
std::optional<Timestamp> Task::last_seen_preparing(const RunId& id) const {
  const auto& setup = saved_->setup;
  if (setup && setup->token == id.token && setup->restart == id.restart) return setup->seen_at;
  for (const Run& run : runs_) {
    if (run.is_placeholder() && run.is_preparing() && run.token() == id.token &&
        run.restart() == id.restart)
      return run.until();
  }
  return std::nullopt;
}

Run& Task::record_run(const SlurmJob& row, bool has_prolog, std::int64_t setup_seconds) {
  if (Run* known = find_run(row)) return *known;
  const RunId id{row.token, row.id, row.restart};
  const auto seen_at = last_seen_preparing(id);
  expect_earlier_runs(row);
  drop_placeholder(row);
  if (seen_at && row.start)
    setup_seconds = std::max(setup_seconds, (*seen_at - *row.start).count());
  const Prolog prolog = row.start && (has_prolog || seen_at) ? Prolog::running : Prolog::unwatched;
  return add_run(Run::first_seen(with_slot(id), row.start, prolog, setup_seconds));
}

bool Task::expect_run(RunId id, bool left_queue) {
  const auto is_same = [&](const Run& run) {
    return run.token() == id.token && run.restart() == id.restart &&
           (run.id() == id.id || run.is_placeholder());
  };
  if (std::ranges::any_of(runs_, is_same)) return false;
  const auto seen_at = last_seen_preparing(id);
  add_run(Run::expected(with_slot(std::move(id)), seen_at, left_queue));
  return true;
}

void Task::expect_earlier_runs(const SlurmJob& row) {
  for (auto restart = std::max<std::int64_t>(row.restart - restarts_looked_back_max, 0);
       restart < row.restart; ++restart) {
    expect_run({row.token, row.id, restart});
  }
}

void Task::drop_placeholder(const SlurmJob& row) {
  const auto stands_for_it = [&](const Run& run) {
    return run.is_placeholder() && run.token() == row.token && run.restart() == row.restart &&
           (row.state != SlurmState::pending || run.id() == SlurmJobId{});
  };
  if (std::erase_if(runs_, stands_for_it) > 0) saved_.change();
}

void Task::drop_trivial_runs() {
  // One that is brief only for its set-up would come back from Slurm's record without that.
  const auto tells_nothing = [](const Run& run) {
    return run.is_trivial() && run.setup_seconds() == 0 && run.state() != SlurmState::launch_failed;
  };
  if (std::erase_if(runs_, tells_nothing) > 0) saved_.change();
}

void Task::note_setup(Setup setup) {
  const auto step_of = [](Timestamp time) { return to_unix(time) / progress_step_seconds; };
  const bool is_news = !saved_->setup || step_of(saved_->setup->seen_at) != step_of(setup.seen_at);
  (is_news ? saved_.change() : saved_.advance()).setup = std::move(setup);
}

void Task::close_slot(std::int64_t slot) {
  expect(slot >= closed_slots(), "a slot closes once");
  saved_.change().closed_slots = slot + 1;
  for (Run& run : runs_) {
    if (run.slot() == slot) run.free_unseen();
  }
}

void Task::reserve_slot(std::int64_t slot) {
  saved_.set(&Saved::next_slot, std::max(saved_->next_slot, slot + 1));
}

void Task::forget_claims() {
  seen.claims = TaskSighting::Unread{};
  seen.noteless_since.reset();
}

void Task::drop_retry() {
  if (auto* found = std::get_if<TaskSighting::Found>(&seen.claims)) found->never_started = false;
}

bool Task::is_unsaved() const {
  return saved_.is_unsaved() || std::ranges::any_of(runs_, &Run::is_unsaved);
}

void Task::saved() {
  saved_.saved();
  for (Run& run : runs_) run.saved();
}

}  // namespace spillway

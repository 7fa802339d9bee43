#include "daemon/job/run.hpp"

#include <algorithm>
#include <ranges>

#include "daemon/job/guard.hpp"

namespace spillway {
namespace {

constexpr std::int64_t brief_seconds = 5;
constexpr std::int64_t unseen_seconds_max = 600;  // The most that a forged claim can free.
constexpr std::int64_t usually_unseen_seconds = 10;
constexpr std::int64_t node_checks_max = 4;
// An NFS client may need this long to take up its work again, and may do so before the daemon's.
constexpr Seconds hang_recovery_max{120};
constexpr Seconds hang_end_slack{10};

// Up to 23.11, a run that ends in its grace time is recorded as any other. So is one that yields.
SlurmState true_state(const SlurmJob& row, const Run& run) {
  const bool may_hide_preemption =
      is_one_of(row.state, SlurmState::completed, SlurmState::failed, SlurmState::requeued);
  const bool gave_up = is_one_of(row.exit_code, exit_claim_lost, exit_claim_unwritable);
  const bool was_told = run.grace() != Grace::none || (run.yield() && !gave_up);
  const bool was_evicted = row.state == SlurmState::cancelled && run.eviction() == Eviction::yield;
  return (was_told && may_hide_preemption) || was_evicted ? SlurmState::preempted : row.state;
}

}  // namespace

Run Run::expected(RunId id, std::optional<Timestamp> seen_preparing, bool left_queue) {
  return Run{{.id = std::move(id),
              .state = Expected{left_queue},
              .until = seen_preparing.value_or(Timestamp{}),
              .prolog = seen_preparing ? Prolog::running : Prolog::unwatched}};
}

Run Run::first_seen(RunId id, std::optional<Timestamp> start, Prolog prolog,
                    std::int64_t setup_seconds) {
  return Run{{.id = std::move(id),
              .state = Alive{},
              .start = start,
              .prolog = prolog,
              .setup_seconds = setup_seconds}};
}

bool Run::awaits_record() const {
  if (const auto* expected = in<Expected>()) return !expected->searched;
  if (const auto* vanished = in<Vanished>()) return !vanished->searched;
  return has_ended() && in<Ended>()->sizes == Ended::Sizes::awaited;
}

bool Run::lacks_sizes() const { return has_ended() && in<Ended>()->sizes != Ended::Sizes::known; }

bool Run::left_queue() const { return in<Expected>() && in<Expected>()->left_queue; }

SlurmState Run::state() const {
  if (const auto* alive = in<Alive>()) return alive->state;
  if (const auto* vanished = in<Vanished>()) return vanished->last_state;
  return has_ended() ? in<Ended>()->state : SlurmState::running;
}

std::optional<Allocation> Run::allocation() const {
  return stretches().empty() ? std::nullopt : std::optional{stretches().back().allocation};
}

bool Run::is_in_doubt(const Controller& controller) const {
  return is_live() && start() && vouched().under != controller.started;
}

bool Run::is_ghost() const { return eviction() == Eviction::process_gone && !ended_by_itself(); }

bool Run::ended_by_itself() const {
  return is_one_of(state(), SlurmState::completed, SlurmState::failed);
}

// Without accounting, a run that was requeued has no record of its end.
bool Run::was_preempted() const {
  return state() == SlurmState::preempted || (is_missing() && (grace() != Grace::none || yield()));
}

bool Run::ran_out() const {
  return state() == SlurmState::timeout || eviction() == Eviction::walltime;
}

bool Run::declined() const {
  return state() == SlurmState::launch_failed ||
         (state() == SlurmState::failed &&
          is_one_of(exit_code(), exit_claim_lost, exit_claim_unwritable));
}

bool Run::is_brief() const { return seconds() - setup_seconds() <= brief_seconds; }

bool Run::doubts_setup() const { return unseen_seconds() - setup_seconds() > brief_seconds; }

bool Run::is_start_open() const {
  return Seconds{unseen_seconds() - setup_seconds()} >= launch_slack;
}

bool Run::is_excused() const {
  const bool put_back =
      (state() == SlurmState::requeued || is_missing()) && restart() <= failed_launches_max;
  return saved_->excused || (is_brief() && (gave_up() || (is_preparing() && put_back)));
}

Run::Ended& Run::change_end() {
  expect(has_ended(), "the run has ended");
  return std::get<Ended>(saved_.change().state);
}

void Run::take_record(const SlurmJob& row, Timestamp now, const Controller& controller) {
  expect(!has_ended() && !in<Expected>(), "only a run that was seen and has not ended goes on");
  const SlurmState shown = true_state(row, *this);
  const std::int64_t seconds_before = seconds();
  const bool is_news = shown != state() || !is_live() ||
                       seconds() / progress_step_seconds != row.seconds / progress_step_seconds;
  Saved& run = is_news ? saved_.change() : saved_.advance();
  if (spillway::has_ended(shown)) {
    // These ends are the controller's own doing, so a run with no process can have them too.
    const bool unvouched = is_one_of(row.state, SlurmState::timeout, SlurmState::cancelled,
                                     SlurmState::requeued, SlurmState::preempted) &&
                           run.start && run.vouched.under != controller.started;
    run.state = Ended{shown, row.exit_code, row.signal, unvouched};
  } else {
    run.state = Alive{shown};
  }
  run.until = row.end.value_or(now);
  run.seconds = std::max<std::int64_t>(row.seconds, 0);
  run.setup_seconds = std::min(run.setup_seconds, run.seconds);
  run.host = row.host;
  if (!has_ended() || run.nodes.empty()) run.nodes = row.nodes;
  if (has_ended()) note_silence(controller);
  // Where no node answers, only the view that first shows it out of its prolog tells anything.
  if (is_preparing() && (seen.node_silences == 0 || seconds_before <= setup_seconds()))
    note_launch_by(run.seconds, run.seconds - seconds_before, controller);
}

void Run::note_silence(const Controller& controller) {
  if (!start() || until() > controller.silent_until + end_report_delay) return;
  // A daemon that was away too knows only when it last saw the run under another controller.
  const bool is_dated = controller.silent_from != Timestamp{};
  if (!is_dated && vouched().under == controller.started) return;
  const Timestamp from = std::max(is_dated ? controller.silent_from : vouched().until, *start());
  if (from < until()) saved_.change().unheard_from = from;
}

// A tenant can count on the usual pause between two views, but not on an outage.
void Run::note_launch_by(std::int64_t second, std::int64_t since_view,
                         const Controller& controller) {
  const bool follows_outage = since_view > controller.rest.count() + brief_seconds;
  note_unseen(follows_outage ? second : std::min(second, setup_seconds() + usually_unseen_seconds));
}

// A step can take the signal and end well between two views. So only a run that had none in the
// views before and after the preemption is known to have had no signal.
void Run::note_grace(const SlurmJob& row) {
  const bool is_doubtful = grace() == Grace::none && !(seen.was_stepless && row.is_stepless);
  const bool signalled = is_doubtful || grace() == Grace::signalled;
  saved_.set(&Saved::grace, signalled && row.grace != Grace::none ? Grace::signalled : row.grace);
  seen.was_stepless = row.is_stepless;
}

void Run::note_sizes(std::vector<Stretch> stretches) {
  saved_.set(&Saved::stretches, std::move(stretches));
}

void Run::await_sizes() { change_end().sizes = Ended::Sizes::awaited; }

void Run::stop_awaiting_sizes() { change_end().sizes = Ended::Sizes::known; }

void Run::note_use(const Used& accounted) {
  note_gpu_use(std::exchange(saved_.advance().used, accounted).gpu_percent);
  seen.cpu_looked_up = true;
}

void Run::note_gpu_use(std::optional<std::int64_t> percent) {
  saved_.advance().used.gpu_percent = std::max(used().gpu_percent, percent);
}

void Run::vanish() {
  expect(is_live(), "the run was alive");
  saved_.change().state = Vanished{state()};
}

void Run::give_up_search() {
  expect(awaits_record(), "accounting was being asked");
  State& state = saved_.change().state;
  if (auto* expected = std::get_if<Expected>(&state)) expected->searched = true;
  if (auto* vanished = std::get_if<Vanished>(&state)) vanished->searched = true;
  if (auto* ended = std::get_if<Ended>(&state)) ended->sizes = Ended::Sizes::not_found;
}

void Run::watch_nodes() {
  expect(!is_live(), "Slurm has taken the run off its nodes");
  if (!nodes().empty()) saved_.change().node_checks = node_checks_max;
}

void Run::check_nodes(std::optional<Timestamp> failed_since) {
  expect(awaits_nodes(), "its nodes are being watched");
  --saved_.advance().node_checks;
  if (!failed_since || failed_since < start()) return;
  excuse();
  saved_.change().node_checks = 0;
}

void Run::vouch_under(const Controller& controller) {
  saved_.change().vouched.under = controller.started;
}

void Run::vouch_for_progress() {
  expect(is_live(), "the run is alive");
  saved_.advance().vouched = {vouched().under, until(), seconds()};
}

void Run::vouch_for_end() {
  if (ended_unvouched()) change_end().unvouched = false;
}

void Run::evict(Eviction why) {
  expect(is_live() && why != Eviction::none, "a live run is evicted for a reason");
  saved_.set(&Saved::eviction, why);
}

void Run::ask_to_yield(Timestamp now) {
  expect(is_live() && !yield(), "a live run is asked once");
  saved_.change().yield = Yield{now, seconds()};
}

void Run::note_warning(Timestamp now) {
  if (yield() && !yield()->is_warned) saved_.change().yield = Yield{now, yield()->seconds, true};
}

void Run::call_off_yield() {
  expect(yield() && (!yield()->is_warned || is_missing()), "a run that was warned goes");
  saved_.change().yield.reset();
}

void Run::note_in_prolog() {
  expect(prolog() != Prolog::over, "a prolog that is over does not begin again");
  saved_.set(&Saved::prolog, Prolog::running);
  saved_.advance().setup_seconds = seconds();
}

void Run::note_unlaunched_at(std::int64_t second) {
  saved_.advance().setup_seconds = std::max(setup_seconds(), second);
}

void Run::leave_prolog(bool is_launched) {
  expect(is_preparing(), "the run was in its prolog");
  saved_.set(&Saved::prolog, is_launched ? Prolog::over : Prolog::unwatched);
}

void Run::note_unseen(std::int64_t second) {
  const bool doubted = doubts_setup();
  saved_.advance().unseen_seconds =
      std::max(unseen_seconds(), std::min(second, setup_seconds() + unseen_seconds_max));
  if (doubts_setup() != doubted) saved_.change();
}

void Run::end_unseen_by(std::int64_t second) {
  saved_.set(&Saved::unseen_seconds, std::min(unseen_seconds(), second));
}

void Run::conclude_setup(std::int64_t seconds) {
  expect(seconds >= setup_seconds() && seconds <= unseen_seconds(),
         "a claim frees only what the site did not see");
  Saved& run = saved_.change();
  // Its records keep the start that they have, so the time comes off their end.
  run.shortened |= run.read_seconds > 0 && seconds > run.setup_seconds;
  run.setup_seconds = seconds;
  run.unseen_seconds = 0;
}

// A script that ended by itself had started, and may have used all of that time.
void Run::free_unseen() {
  if (!doubts_setup() || (ended_by_itself() && !declined())) return;
  conclude_setup(std::max(setup_seconds(), std::min(unseen_seconds(), seconds())));
}

// The record of a run that Slurm ended has no exit code.
void Run::finish_with(std::int64_t status) {
  expect(!ended_by_itself(), "Slurm ended the run");
  Ended& end = change_end();
  end.state = status == 0 ? SlurmState::completed : SlurmState::failed;
  end.exit_code =
      is_one_of(status, exit_claim_lost, exit_claim_unwritable) ? exit_code_withheld : status;
  end.signal = 0;
}

void Run::end_earlier(Timestamp at) {
  expect(has_ended() && at <= until(), "a note only ever shortens a run");
  Saved& run = saved_.change();
  run.seconds = std::max(run.seconds - (run.until - at).count(), run.setup_seconds);
  run.until = at;
  run.shortened = true;
}

void Run::note_hangs(const std::vector<Hang>& hangs) {
  if (!is_on(Guard::free_hang) || !start() || ended_in_hang() || ended_unvouched() ||
      !has_ended() || declined() || !(ended_by_itself() || ran_out()))
    return;
  // Until its claim is read, a hang may turn out to have been a wait for its start.
  if (doubts_setup()) return;
  // Each is judged by when the run would have ended without the later ones.
  for (const Hang& hang : std::views::reverse(hangs)) {
    const Timestamp end = until();
    const Timestamp over = std::min(hang.until.value_or(end), end);
    const Seconds hung = over - std::max(hang.from, *start() + Seconds{setup_seconds()});
    const Seconds recovery = std::min(over - hang.from, hang_recovery_max) + end_note_patience;
    if (hung <= Seconds{} || end > over + recovery) continue;
    saved_.change().ended_in_hang = true;
    // A script that could end in spite of the hang has waited only for its note.
    const bool got_through =
        ended_by_itself() && (!hang.until || end + hang_end_slack < *hang.until);
    end_earlier(end - (got_through ? std::min(hung, end_note_patience) : hung));
  }
}

void Run::excuse() { saved_.set(&Saved::excused, true); }

void Run::note_reading(Timestamp at, std::int64_t seconds) {
  expect(start().has_value(), "only a run that started is metered");
  Saved& run = saved_.change();
  run.read_at = at;
  run.read_seconds = seconds;
}

}  // namespace spillway

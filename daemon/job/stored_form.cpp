// How the journal holds a job, its tasks and their runs. Each state is spread over flat fields.
#include "daemon/job/job.hpp"

namespace spillway {
namespace {

struct FlatRunState {
  SlurmState state = SlurmState::running;
  std::int64_t exit_code = 0;
  std::int64_t signal = 0;
  bool unvouched_end = false;
  bool vanished = false;
  bool searched = false;
  bool left_queue = false;
  bool shrunk = false;
};

FlatRunState flattened(const Run& run) {
  return {.state = run.state(),
          .exit_code = run.exit_code(),
          .signal = run.signal(),
          .unvouched_end = run.ended_unvouched(),
          .vanished = run.is_missing(),
          .searched = (run.is_missing() || run.lacks_sizes()) && !run.awaits_record(),
          .left_queue = run.left_queue(),
          .shrunk = run.lacks_sizes()};
}

Run::State state_of(const FlatRunState& flat, bool has_start) {
  using Sizes = Run::Ended::Sizes;
  if (has_ended(flat.state)) {
    const Sizes lacking = flat.searched ? Sizes::not_found : Sizes::awaited;
    return Run::Ended{flat.state, flat.exit_code, flat.signal, flat.unvouched_end,
                      flat.shrunk ? lacking : Sizes::known};
  }
  if (!flat.vanished) return Run::Alive{flat.state};
  if (has_start) return Run::Vanished{flat.state, flat.searched};
  return Run::Expected{flat.left_queue, flat.searched};
}

template <class T>
std::optional<T> copy_of(const T* value) {
  return value ? std::optional{*value} : std::nullopt;
}

}  // namespace

static void describe(Json& json, Attempt& attempt) {
  auto job = attempt.slurm_job();
  bool superseded = attempt.is_superseded();
  json.field("number", attempt.number);
  json.field("token", attempt.token);
  json.sparse("job", job);
  json.field("sent_at", attempt.sent_at);
  json.field("controller_started", attempt.controller_started);
  json.sparse("after_restart", attempt.after_restart);
  json.sparse("superseded", superseded);
  json.sparse("seen_under", attempt.seen_under);
  json.sparse("qos", attempt.qos);
  json.sparse("nice", attempt.nice);
  json.sparse("granted", attempt.granted);
  json.sparse("requeues_failed_launch", attempt.requeues_failed_launch);
  json.sparse("avoided_nodes", attempt.avoided_nodes);
  json.sparse("has_current_form", attempt.has_current_form);
  json.sparse("grace_seconds", attempt.grace);
  json.sparse("yields", attempt.yields);
  json.sparse("has_deadline", attempt.has_deadline);
  json.sparse("outdated", attempt.is_outdated);
  json.sparse("former_minutes", attempt.former_minutes);
  json.sparse("retimed_under", attempt.retimed_under);
  if (!json.reading()) return;
  if (job) attempt.state = Attempt::Known{*job};
  if (superseded) attempt.state = Attempt::Superseded{job};
}

static void describe(Json& json, Stop& stop) {
  json.field("state", stop.state);
  describe(json, stop.why);
  if (json.reading() && !is_final(stop.state)) json.refuse("has a state that is not final");
}

static void describe(Json& json, Yield& yield) {
  json.field("since", yield.since);
  json.field("seconds", yield.seconds);
  json.sparse("warned", yield.is_warned);
}

void describe(Json& json, Run& run) {
  Run::Saved& saved = run.saved_.advance();
  FlatRunState flat = json.reading() ? FlatRunState{} : flattened(run);
  bool preparing = run.is_preparing();
  bool launched = run.prolog() == Prolog::over;
  json.field("token", saved.id.token);
  json.field("id", saved.id.id);
  json.sparse("restart", saved.id.restart);
  json.sparse("slot", saved.id.slot);
  json.field("state", flat.state);
  json.sparse("start", saved.start);
  json.sparse("until", saved.until);
  json.sparse("seconds", saved.seconds);
  json.sparse("stretches", saved.stretches);
  json.sparse("host", saved.host);
  json.sparse("exit_code", flat.exit_code);
  json.sparse("signal", flat.signal);
  json.sparse("cpu_used_seconds", saved.used.cpu_seconds);
  json.sparse("peak_memory_mib", saved.used.peak_memory_mib);
  json.sparse("gpu_percent", saved.used.gpu_percent);
  json.sparse("rough_use", saved.used.is_rough);
  json.sparse("vouched_under", saved.vouched.under);
  json.sparse("vouched_until", saved.vouched.until);
  json.sparse("vouched_seconds", saved.vouched.seconds);
  json.sparse("unvouched_end", flat.unvouched_end);
  json.sparse("vanished", flat.vanished);
  json.sparse("searched", flat.searched);
  json.sparse("left_queue", flat.left_queue);
  json.sparse("eviction", saved.eviction);
  json.sparse("read_at", saved.read_at);
  json.sparse("read_seconds", saved.read_seconds);
  json.sparse("nodes", saved.nodes);
  json.sparse("setup_seconds", saved.setup_seconds);
  json.sparse("unseen_seconds", saved.unseen_seconds);
  json.sparse("unheard_from", saved.unheard_from);
  json.sparse("shortened", saved.shortened);
  json.sparse("ended_in_hang", saved.ended_in_hang);
  json.sparse("preparing", preparing);
  json.sparse("launched", launched);
  json.sparse("excused", saved.excused);
  json.sparse("grace", saved.grace);
  json.sparse("yield", saved.yield);
  json.sparse("shrunk", flat.shrunk);
  json.sparse("node_checks", saved.node_checks);
  if (!json.reading()) return;
  saved.state = state_of(flat, saved.start.has_value());
  if (preparing) saved.prolog = Prolog::running;
  if (launched) saved.prolog = Prolog::over;
}

static void describe(Json& json, Setup& setup) {
  json.field("token", setup.token);
  json.sparse("restart", setup.restart);
  json.field("seen_at", setup.seen_at);
}

static void describe(Json& json, Funding& funding) {
  json.field("token", funding.token);
  json.sparse("restart", funding.restart);
}

void describe(Json& json, Task& task) {
  Task::Saved& saved = task.saved_.advance();
  auto outcome = copy_of(task.outcome());
  auto stop = copy_of(task.stop());
  json.field("runs", task.runs_);
  json.sparse("closed_slots", saved.closed_slots);
  json.sparse("outcome", outcome);
  json.sparse("reported", saved.reported);
  json.sparse("stop", stop);
  json.sparse("held_again", saved.held_again);
  json.sparse("held_restart", saved.held_restart);
  json.sparse("cleared", saved.cleared);
  json.sparse("setup", saved.setup);
  json.sparse("funding", saved.funding);
  json.sparse("next_slot", saved.next_slot);
  if (!json.reading()) return;
  if (stop) saved.state = Task::Ending{std::move(*stop)};
  if (outcome) saved.state = Task::Ended{std::move(*outcome)};
}

static void describe(Json& json, Proposal& proposal) {
  json.field("text", proposal.text);
  json.field("need", proposal.need);
  json.sparse("token", proposal.token);
  if (!json.reading()) return;
  auto terms = peek_amendment(proposal.text);
  if (!terms) json.refuse("is no amendment");
  proposal.terms = std::move(*terms);
}

void describe(Json& json, JobProgress& progress) {
  auto stop = copy_of(progress.stop());
  json.field("posted_at", progress.posted_at);
  json.sparse("parent", progress.parent);
  json.sparse("attempts_made", progress.attempts_made);
  json.sparse("attempts", progress.attempts);
  json.sparse("barred", progress.refusal.text);
  json.sparse("barred_code", progress.refusal.code);
  json.sparse("stop", stop);
  json.sparse("reported", progress.reported);
  json.sparse("cleared", progress.cleared);
  json.sparse("held", progress.held);
  json.sparse("uses_holds", progress.uses_holds);
  json.sparse("leaving", progress.is_leaving);
  json.sparse("hearsay", progress.dependency_states);
  json.field("width", progress.width);
  json.field("peak_width", progress.peak_width);
  json.sparse("queued_since", progress.queued_since);
  json.sparse("amendment", progress.amendment);
  json.sparse("amendments_decided", progress.amendments_decided);
  json.sparse("proposal", progress.proposal);
  json.sparse("longest_minutes", progress.longest_minutes);
  json.sparse("shortened_at", progress.shortened_at);
  if (!json.reading()) return;
  if (!progress.amendment.empty() && !peek_amendment(progress.amendment))
    json.refuse("has an amendment that cannot be read");
  if (stop) progress.state = JobProgress::Ending{std::move(*stop)};
  if (!progress.refusal && !progress.refusal.text.empty())
    progress.refusal.code = ReasonCode::other;
  if (progress.width < 1) json.refuse("has a width below one");
}

Result<JobProgress> progress_of(const StoredJob& stored) {
  auto progress = from_json<JobProgress>(stored.progress);
  if (!progress || stored.phase == Phase::waiting) return progress;
  if (stored.phase == Phase::finished) {
    progress->state = JobProgress::Finished{copy_of(progress->stop())};
  } else if (auto* ending = std::get_if<JobProgress::Ending>(&progress->state)) {
    ending->is_admitted = true;
  } else {
    progress->state = JobProgress::Admitted{};
  }
  return progress;
}

}  // namespace spillway

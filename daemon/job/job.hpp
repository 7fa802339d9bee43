// What the daemon knows of one request. The functions in this folder decide from that knowledge
// alone: they have no clock and no I/O.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/meter.hpp"
#include "core/scheduler.hpp"
#include "daemon/journal/journal.hpp"

namespace spillway {

// One submit that reached Slurm or may have.
struct Attempt {
  std::int64_t number = 0;
  std::string token;
  std::optional<SlurmJobId> job;  // Unset while in doubt.
  Timestamp sent_at;
  Timestamp controller_started;
  // A controller that has just restarted may give out the id of a job that it forgot, and then take
  // that job's end for this one's.
  bool after_restart = false;
  bool superseded = false;              // `owner` names a later attempt.
  std::optional<Timestamp> seen_under;  // The start of the controller that last showed it.
  // Where the site sells priority: as submitted, or else as Slurm first showed it.
  std::optional<std::string> qos;
  std::int64_t nice = 0;
  std::optional<Demand> granted;        // What the site's submit plugin made of the request.
  bool requeues_failed_launch = false;  // So a run that ends as cancelled was cancelled by someone.
  bool answers_pings = false;           // Its wrapper is known to.
};

// Why the daemon itself ends a run.
enum class Eviction { none, process_gone, second_run, walltime };
constexpr auto names_of(Eviction) {
  return words("none", "process_gone", "second_run", "walltime");
}

// One execution of a task, as Slurm showed it. Without `start` it is either a job that ended in the
// queue, or, if it has not ended, the place for a run that we know of but never saw.
struct Run {
  std::string token;
  SlurmJobId id{};
  std::int64_t restart = 0;
  // The usage records' "run". Attempts at the same execution share it, and only one is billed.
  std::int64_t slot = 0;
  SlurmState state = SlurmState::running;
  std::optional<Timestamp> start;
  Timestamp until;
  std::int64_t seconds = 0;
  std::vector<Stretch> stretches;
  std::string host;
  std::string nodes;
  std::int64_t exit_code = 0;
  std::int64_t signal = 0;
  std::optional<std::int64_t> cpu_used_seconds;

  // A restarted controller can show a run whose process is gone. So what it shows counts only once
  // the run has been found alive under that controller.
  Timestamp vouched_under;
  Timestamp vouched_until;
  std::int64_t vouched_seconds = 0;
  bool unvouched_end = false;  // The controller ended it before it was found alive.

  // Slurm counts a run from its allocation. The tenant pays from when the script could start.
  std::int64_t setup_seconds = 0;
  // Up to this second the site could not see whether the script had started, so its claim decides.
  std::int64_t unseen_seconds = 0;
  bool preparing = false;  // Its prologs are not known to have ended.
  bool launched = false;   // They have, whatever a restarted controller goes on saying.
  bool excused = false;    // The site's fault spoilt it, so it is free.
  Grace grace = Grace::none;
  bool shrunk = false;  // It has ended, and accounting has yet to tell its sizes.

  std::int64_t node_checks = 0;  // Views left that may show why Slurm requeued it.
  bool vanished = false;         // The controller no longer shows it, and never showed its end.
  bool searched = false;         // Accounting has no end for it either.
  bool left_queue = false;  // It went missing from a sound controller, and was never seen to start.
  Eviction eviction = Eviction::none;
  std::optional<Timestamp> read_at;
  std::int64_t read_seconds = 0;

  // Not journaled: a new process finds these out again.
  bool completing = false;
  bool cpu_looked_up = false;
  bool in_query = false;
  std::optional<Ticks> first_answer;
  std::optional<Ticks> first_caught_up;
  bool node_silent = false;
  std::optional<Timestamp> gone_since;
  std::optional<Timestamp> pulse;  // Its claim's sign of life, from before it was pinged.
  Timestamp pinged_at;
  std::int64_t pings = 0;  // That the controller has taken.
  // Its node had not launched it by this second, if the view of this number still shows it alive.
  std::optional<std::pair<std::int64_t, std::int64_t>> unlaunched_at;
  bool prolog_hidden = false;  // Its node does not say.
};

// What the claims said of a task, with nothing seen of it in Slurm since.
struct Finding {
  bool intact = true;
  bool fence_asked = false;
  std::optional<Claim> claim;
  Timestamp asked_at;
};

// A request or a task is being ended. A task that finishes first keeps its own result.
struct Stop {
  JobState state = JobState::cancelled;
  std::string reason;
};

// A pending record that has its nodes, and waits for their boot or for the controller's prolog.
struct Setup {
  std::string token;
  std::int64_t restart = 0;
  Timestamp seen_at;
};

struct Task {
  std::vector<Run> runs;
  std::int64_t closed_slots = 0;
  std::optional<Status> outcome;
  Status reported;
  std::optional<Stop> stop;
  bool held_again = false;  // By us, after a requeue.
  bool cleared = false;     // Its own dependencies are met, while those of other tasks may not be.
  std::optional<Setup> setup;
  std::int64_t next_slot = 0;  // The least for a new attempt.

  // Not journaled.
  bool dirty = false;
  bool queued = false;
  bool configuring = false;  // It counts as queued, but holds its nodes.
  bool inspecting = false;
  bool needs_attempt = false;
  bool fenced_early = false;
  std::optional<Finding> finding;
  std::optional<Timestamp> noteless_since;
  std::string warning;  // For its tenant, while it runs.
};

// How far the newest attempt has got.
enum class Flight { none, journaling, preparing, prepared, submitting };

struct Job {
  JobRow row;  // Its `progress` is the rest of this struct, and is filled only for saving.
  JobRequest request;
  Timestamp posted_at;
  std::string parent;  // The id of its workflow's head.
  std::int64_t attempts_made = 0;
  std::vector<Attempt> attempts;  // Those that Slurm refused are dropped.
  std::string barred;  // Why it may get no new attempt. One from before a restore may go on.
  std::optional<Stop> stop;
  Status reported;
  std::map<TaskIndex, Task> tasks;
  bool cleared = false;     // All of its dependencies are met, for good.
  bool held = false;        // By its tenant.
  bool uses_holds = false;  // We have held it in Slurm, or may have, so releasing it is ours too.

  std::vector<JobState> hearsay;  // The market's word on each dependency.
  // An array's throttle: the one that admission has granted, and the highest that it ever has.
  std::int64_t width = 1;
  std::int64_t peak_width = 1;
  std::optional<Timestamp> queued_since;  // In Slurm, with nothing running and no hold.

  // Not journaled.
  bool dirty = false;
  bool has_news = false;  // For the jobs that depend on it.
  bool review_due = true;
  std::string obstacle;  // What keeps it, or some of its tasks, from starting.
  std::string unmet;     // A dependency that it waits for.
  std::optional<Timestamp> expected_start;
  std::string signed_request;  // Until it is saved.
  Flight flight = Flight::none;
  Launch launch;
  // Only a view asked for after the last submit's answer can show that a job is absent.
  std::int64_t first_useful_view = 0;
  bool in_view = false;
  bool inspecting = false;
  Ticks inspection_at{};  // When the claims were asked for, or may next be.
  std::optional<Ticks> claims_late_since;
  std::optional<Ticks> attempt_at;
  std::string queue_reason;  // Slurm's, while a task is pending.
  std::optional<Ticks> unstartable_since;
  std::optional<std::int64_t> shown_width;  // In the latest view.
  std::optional<Ticks> width_changed_at;
  // A controller that has shown the present width cannot go back to an older one by itself.
  std::optional<Timestamp> width_seen_under;
  std::int64_t peak_since_seen = 1;
  std::int64_t least_nice = 0;  // That its class may have been given.
  std::string delay;            // Why it is not in Slurm.
};

// The journaled parts that the row's columns do not hold.
void describe(Json& json, Job& job);
void describe(Json& json, Task& task);

// Slurm's side of the latest view.
struct Controller {
  Timestamp now;
  Timestamp started;  // Any change means that another has taken over, perhaps after a crash.
  bool has_accounting = false;
  bool rewrites_jobs = false;
  bool has_prolog = false;
  Timestamp in_charge_since;
  std::int64_t hidden_prolog_seconds = 0;
};

// "spillway.DIGEST.NUMBER.RANDOM". Naming the request lets a restored journal find its jobs again.
std::string make_token(const Digest& digest, std::int64_t number, const std::string& random);

// Only the site can make the token's last part, which also names the user whose job it is.
std::string sealed(const std::string& token, const std::string& user, const SecretKey& key);
bool has_seal(const std::string& token, const std::string& user, const SecretKey& key);

struct TokenParts {
  Digest digest;
  std::int64_t number = 0;
};
std::optional<TokenParts> parse_token(std::string_view token);

JobFolder folder_of(const JobRow& row);
std::int64_t walltime_seconds(const Job& job);
const Attempt* find_attempt(const Job& job, const std::string& token);

// Nothing of the job can be in Slurm.
inline bool never_sent(const Job& job) { return job.attempts.empty() && !job.row.history_lost; }

inline bool is_live(const Run& run) { return !has_ended(run.state) && !run.vanished; }
inline std::optional<Allocation> allocation_of(const Run& run) {
  return run.stretches.empty() ? std::nullopt : std::optional{run.stretches.back().allocation};
}
inline bool awaits_record(const Run& run) { return (run.vanished || run.shrunk) && !run.searched; }

// The controller showed it running with no process, and no real end has arrived after all.
bool is_ghost(const Run& run);

// It ended with one of the wrapper's own codes, or was never launched.
bool declined(const Run& run);

inline bool ended_by_itself(const Run& run) {
  return run.state == SlurmState::completed || run.state == SlurmState::failed;
}

inline bool gave_up(const Run& run) { return run.state == SlurmState::failed && declined(run); }

// After its set-up, it lasted no longer than a wrapper needs to give up.
bool is_brief(const Run& run);

// Its set-up may have lasted much longer than the site saw.
bool doubts_setup(const Run& run);

// The site cannot vouch that the script had started by this second of the run.
void note_unseen(Task& task, Run& run, std::int64_t second);

inline constexpr std::int64_t failed_launches_max = 5;

// It is free: the site spoilt it, its wrapper gave up at once, or Slurm requeued it from its
// prolog. A script that requeues itself at once looks like that too, so only the first few count.
bool is_excused(const Run& run);

// It was running when the controller restarted, and has not been found alive since.
bool is_suspect(const Run& run, const Controller& controller);

// Slurm has nothing of the task that is pending, running or still ending.
bool is_quiet(const Task& task);

bool has_started(const Job& job);
bool is_running(const Job& job);
std::int64_t open_tasks(const Job& job);

// How many of its tasks the tenant lets run at once.
std::int64_t signed_width(const Job& job);

// Keeps the first stop. Returns whether this was it.
bool request_stop(Job& job, JobState state, std::string reason);
void request_stop(Task& task, std::string reason);

inline const std::optional<Stop>& stop_of(const Job& job, const Task& task) {
  return task.stop ? task.stop : job.stop;
}

// Whether Slurm must not start it yet.
inline bool must_hold(const Job& job, const Task& task) {
  return job.held || (!job.cleared && !task.cleared);
}

}  // namespace spillway

// The port to Slurm.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/reply.hpp"
#include "core/billing/meter.hpp"
#include "core/job/use.hpp"
#include "core/ports/census.hpp"
#include "core/ports/workspace.hpp"
#include "core/pricing/offering.hpp"

namespace spillway {

// A job is ours only if its token, its argv[0] and submit line, starts with this.
inline constexpr std::string_view token_prefix = "spillway.";

// Both are 0 for any.
struct PortRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

struct Cluster {
  std::string version;
  std::int64_t max_array_size = 0;
  // All of Slurm's that have nodes, whatever their state. They have no prices, and a time that
  // Slurm leaves unlimited or unset is 0. One is `preemptible` if another's jobs can end its own.
  std::vector<Partition> partitions;
  std::map<std::string, std::string> unusable;  // Why no tenant's job could run, by partition.
  // Those whose jobs another QOS can end. The empty name is any tenant's default.
  std::vector<std::string> preemptible_qos;
  bool gives_grace = false;  // A job that Slurm preempts may get time to end.
  PortRange srun_ports;
};
void describe(Json& json, Cluster& cluster);

struct Submission {
  std::string token;
  std::string user;
  std::string account;  // Empty for the user's default.
  JobSpec spec;         // Settled by a quote, and without its script: that is in the job's folder.
  Launch launch;
  bool held = false;
  std::string qos;        // Empty for the default.
  std::int64_t nice = 0;  // Its user may set none below 0.
  std::string reservation;
  std::optional<Timestamp> deadline;  // Slurm starts it only if it can end by then.
  std::string cluster;  // In a federation, a job that names none may run at any sibling.
  // Slurm cancels a job that it fails to launch, just as an operator would, unless it may requeue
  // it. With this it may, until the wrapper takes that back.
  bool requeue_until_launch = false;
  std::optional<std::vector<std::string>> gpu_types;  // Nodes that have any other are kept out.
  std::vector<std::string> avoided_nodes;             // And so are these.
};
void describe(Json& json, Submission& submission);

enum class Answer {
  accepted,
  refused,    // No job, and it never will be taken.
  later,      // No job: a full queue, a drained partition, a submit quota, a user not found.
  undecided,  // No job, and Slurm did not say whether waiting helps.
};
constexpr auto names_of(Answer) { return words("accepted", "refused", "later", "undecided"); }

struct SubmitAnswer {
  Answer answer = Answer::accepted;
  SlurmJobId job{};
  std::string message;  // For the tenant: Slurm's words, with those of the site's submit plugin.
  std::string for_operator;  // A cause or a fix that lies with the site.
};
void describe(Json& json, SubmitAnswer& answer);

enum class SlurmState {
  pending,  // Also while its nodes boot, or the controller's prolog runs.
  running,
  suspended,
  completed,
  failed,
  launch_failed,
  cancelled,
  timeout,
  out_of_memory,
  node_failed,  // Also a failed boot.
  preempted,
  deadline,
  requeued,  // Only in accounting: the run was ended so that the job could run again.
  unknown,   // A state newer than this program. It counts as alive.
};
constexpr auto names_of(SlurmState) {
  return words("pending", "running", "suspended", "completed", "failed", "launch_failed",
               "cancelled", "timeout", "out_of_memory", "node_failed", "preempted", "deadline",
               "requeued", "unknown");
}
constexpr bool has_ended(SlurmState state) {
  return !is_one_of(state, SlurmState::pending, SlurmState::running, SlurmState::suspended,
                    SlurmState::unknown);
}

// What a job asks of Slurm now, for each task. Its owner can change that.
struct Demand {
  std::string partition;
  std::int64_t minutes = 0;
  std::int64_t nodes = 0;
  std::int64_t cpus = 0;
  std::int64_t memory_mib = 0;
  std::int64_t gpus = 0;
  std::int64_t throttle = 0;  // 0 for none.
  std::string qos;
  std::int64_t nice = 0;
  std::string gpu_type;    // `untyped_gpu` for any; empty for none or several.
  std::string gpu_shares;  // Shards or MPS, in Slurm's words, as are the next two.
  std::string extras;      // Licences and other generic resources.
  std::string siblings;    // Other clusters of a federation that may run it.
  bool operator==(const Demand&) const = default;
};
void describe(Json& json, Demand& demand);

// A job that is preempted may get some time to end. Slurm then signals its steps, not its script.
enum class Grace { none, unsignalled, signalled };
constexpr auto names_of(Grace) { return words("none", "unsignalled", "signalled"); }

// One of Slurm's job records. All times are the controller's.
struct SlurmJob {
  std::string token;
  std::string user;              // Empty if its uid has no name just now.
  SlurmJobId job{};              // What the submit returned: for an array's task, the array's id.
  SlurmJobId id{};               // The record's own, which the run sees as SLURM_JOB_ID.
  std::vector<TaskIndex> tasks;  // Several only for an array's tasks that never started.
  std::int64_t restart = 0;
  SlurmState state = SlurmState::pending;
  bool completing = false;   // It has ended, but its processes may not have.
  std::string reason;        // Slurm's word, such as "Resources"; empty for "None".
  bool unstartable = false;  // It is pending for a reason that waiting does not cure.
  Demand demand;             // Not from accounting.

  std::optional<Timestamp> start;  // Only once it was given nodes; never an estimate.
  std::optional<Timestamp> end;    // Only once it has ended.
  std::int64_t seconds = 0;        // Run so far, without suspended time.
  Allocation allocation;           // Each GPU once, by type where Slurm gives it.
  std::string host;                // Where the batch script runs.
  std::string nodes;               // As a list of Slurm's.
  std::int64_t exit_code = 0;
  std::int64_t signal = 0;
  Used used;                                // Only from accounting, once all steps are in.
  std::optional<Timestamp> expected_start;  // Slurm's estimate, for a pending job.
  Timestamp submitted;
  bool marked = false;  // It has our admin comment, which its user could not have set.
  bool has_admin_comment = false;
  bool is_barred = false;   // It is pending, and a `Change` has kept it from starting.
  bool is_delayed = false;  // Someone else has given it a begin time that lies ahead.

  // Not from accounting.
  bool preparing = false;          // It has its nodes, and waits for their boot or for a prolog.
  std::int64_t setup_seconds = 0;  // How long it did, where the record of a live run still tells.
  Grace grace = Grace::none;
  std::optional<Timestamp> deadline;
  bool is_stepless = false;  // Just before, it had no step. Known only if the query asks.
  std::optional<std::int64_t> shrunk_at;  // The second of the run at which it last did.

  // Only from accounting.
  std::vector<Stretch> stretches;  // If it shrank.
  ByGpuType gpus_on_nodes;         // If the record has no GPUs, which it may just not track.
};
void describe(Json& json, SlurmJob& job);

struct QueueQuery {
  std::vector<std::string> users;   // The tenants'.
  std::vector<std::string> nodes;   // Lists of those that may have failed under a run.
  std::vector<std::string> owners;  // The users whose jobs must be listed; empty for all.
  bool with_steps = false;
};
void describe(Json& json, QueueQuery& query);

struct QueueView {
  Timestamp now;
  // It tells one controller from another. A backup's lies before it took over, perhaps by months.
  Timestamp controller_started;
  std::string cluster;
  bool has_accounting = false;
  bool has_prolog = false;
  // Where only a job's node knows that its prolog runs: how long Slurm allows for that.
  std::int64_t hidden_prolog_seconds = 0;
  bool rewrites_jobs = false;     // The site has a job submit plugin.
  bool ranks_by_age = false;      // It has priority/basic.
  Millis took{};                  // By the controller, to answer.
  std::vector<SlurmJob> jobs;     // Every record of the owners that has a token.
  std::vector<SlurmJob> foreign;  // Records of the tenants' users that have none.
  bool separates_users = false;   // The tenants' users are not the daemon's own.
  // Of the query's lists, those with a node that is down or whose prolog failed, and since when.
  std::map<std::string, Timestamp> failed_nodes;
};
void describe(Json& json, QueueView& view);

struct AccountingQuery {
  std::vector<std::string> users;
  Timestamp since;
  std::vector<SlurmJobId> ids;  // Records' own ids; empty for all jobs of these users.
  bool optional = false;        // A late answer is of no use.
};
void describe(Json& json, AccountingQuery& query);

struct AccountingView {
  std::vector<SlurmJob> jobs;  // Each run with a token and an end time, requeued ones too.
  bool caught_up = false;      // Just before, the controller had nothing left to send to slurmdbd.
  std::vector<SlurmJob> foreign;  // Those without a token.
};
void describe(Json& json, AccountingView& view);

// A hold is of the kind that the job's user could have placed, and a release lifts no other.
// A retry lifts the hold that follows a failed launch. A job that Slurm will not requeue is
// cancelled instead.
enum class Act {
  cancel,
  hold,
  release,
  throttle,
  retry,
  signal,
  requeue,
  reschedule,
  unbar,
  retime
};
constexpr auto names_of(Act) {
  return words("cancel", "hold", "release", "throttle", "retry", "signal", "requeue", "reschedule",
               "unbar", "retime");
}

inline constexpr std::string_view held_by_user = "JobHeldUser";
inline bool is_hold(std::string_view reason) { return reason.starts_with("JobHeld"); }

// Slurm describes it with blanks or with underscores.
inline bool is_held_after_failed_launch(std::string_view reason) {
  return reason.contains("failed") && reason.ends_with("held");
}

struct Intervention {
  std::string token;
  std::string user;
  SlurmJobId job{};
  std::vector<TaskIndex> tasks;  // Empty for the whole job.
  bool only_pending = false;
  Act act = Act::cancel;
  std::int64_t throttle = 0;
  std::int64_t minutes = 0;
  std::int64_t signal = 0;
  SignalReach reach = SignalReach::script;
  std::optional<std::int64_t> restart;  // Only while it has been requeued so often.
  std::optional<Timestamp> deadline;    // To reschedule it; unset for none.
  // A release can bring what the job's own user may not set.
  std::optional<std::int64_t> nice;
  bool mark = false;
};
void describe(Json& json, Intervention& intervention);

struct Change {
  // `retime` sets the time limit and the name, whether or not the job has started. The others first
  // bar it from starting, and it stays so. With `anew` Slurm is only asked whether it would take
  // it.
  enum class How { retime, in_place, anew };
  SlurmJobId job{};
  Submission wanted;  // With the job's token, and no launch.
  std::int64_t minutes_before = 0;
  How how = How::retime;
};
constexpr auto names_of(Change::How) { return words("retime", "in_place", "anew"); }
void describe(Json& json, Change& change);

// After `torn` the job may have a part of the change. `later` says that Slurm has no such live job.
// After `only_barred` Slurm would take the new terms, but not in place.
enum class Changed { done, only_barred, refused, torn, too_late, later };
constexpr auto names_of(Changed) {
  return words("done", "only_barred", "refused", "torn", "too_late", "later");
}

struct ChangeAnswer {
  Changed outcome = Changed::done;
  std::string message;  // Slurm's words.
};
void describe(Json& json, ChangeAnswer& answer);

struct Probe {
  SlurmJobId id{};
  std::string host;
};
void describe(Json& json, Probe& probe);

enum class Presence { alive, gone, unknown };
constexpr auto names_of(Presence) { return words("alive", "gone", "unknown"); }

struct UseQuery {
  struct Run {
    SlurmJobId id{};
    bool has_gpus = false;
  };
  std::vector<Run> runs;
};
void describe(Json& json, UseQuery& query);

// A slow command of one kind delays none of another kind.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  virtual void survey(Reply<Cluster> reply) = 0;

  // An error means that the outcome is unknown: the job may exist, now or minutes from now.
  virtual void submit(Submission submission, Reply<SubmitAnswer> reply) = 0;

  // At most one call for each owner, however many jobs there are.
  virtual void watch(QueueQuery query, Reply<QueueView> reply) = 0;

  // It lists every job of the cluster.
  virtual void take_census(CensusQuery query, Reply<Census> reply) = 0;

  virtual void read_accounting(AccountingQuery query, Reply<AccountingView> reply) = 0;

  // Acts on each job that still has this token and user. Only a later `watch` shows the effect.
  virtual void intervene(std::vector<Intervention> interventions, Reply<void> reply) = 0;

  // It is safe to repeat. An error means that the outcome is unknown.
  virtual void change(Change change, Reply<ChangeAnswer> reply) = 0;

  // Asks the nodes, not the controller, whether each batch script still has a process.
  virtual void probe(std::vector<Probe> probes, Reply<std::vector<Presence>> reply) = 0;

  // Asks the nodes too. One answer for each run.
  virtual void measure(UseQuery query, Reply<std::vector<Use>> reply) = 0;
};

}  // namespace spillway

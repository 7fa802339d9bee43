// What the daemon knows of one request. What is journaled changes only through the transitions
// below. Nothing in this folder has a clock or does I/O.
//
//   Waiting <-> Admitted -> Finished
//   Waiting or Admitted -> Ending -> Finished
#pragma once

#include <map>
#include <ranges>

#include "core/base/input_limits.hpp"
#include "core/request/amendment.hpp"
#include "daemon/job/attempt.hpp"
#include "daemon/job/task.hpp"
#include "daemon/job/token.hpp"
#include "daemon/journal/rows.hpp"

namespace spillway {

// An amendment that the site has yet to decide.
struct Proposal {
  std::string text;
  Amendment terms;
  Need need;
  // Once it is admitted: the attempt that Slurm may have been told to change. It then counts
  // against the limits.
  std::string token;
  [[nodiscard]] bool is_admitted() const { return !token.empty(); }
};

// The journaled part of a job that is not in its row's columns.
struct JobProgress {
  struct Waiting {};   // On disk, for its conditions or for room.
  struct Admitted {};  // It counts against the limits, and is in Slurm or on its way.
  struct Ending {
    Stop stop;
    bool is_admitted = false;  // Slurm must be rid of it first.
  };
  struct Finished {  // Each task has its outcome.
    std::optional<Stop> stop;
  };
  std::variant<Waiting, Admitted, Ending, Finished> state;

  Timestamp posted_at;
  std::string parent;                       // The id of its workflow's head.
  std::vector<JobState> dependency_states;  // The market's word on each.
  // Why it may get no new attempt. One from before a restore may go on.
  Explanation refusal;
  std::int64_t attempts_made = 0;
  std::vector<Attempt> attempts;  // Those that Slurm refused are dropped.
  Status reported;
  bool cleared = false;     // All of its dependencies are met, for good.
  bool held = false;        // By its tenant.
  bool uses_holds = false;  // We have held it in Slurm, or may have, so releasing it is ours too.
  bool is_leaving = false;  // Its market wants it back for another site, unless it starts first.
  // An array's throttle: the one that admission has granted, and the highest that it ever has.
  std::int64_t width = 1;
  std::int64_t peak_width = 1;
  std::optional<Timestamp> queued_since;  // In Slurm, with nothing running and no hold.
  std::string amendment;                  // The signed one that is in force.
  std::int64_t amendments_decided = 0;
  std::optional<Proposal> proposal;
  std::int64_t longest_minutes = 0;  // Of the time limits that an amendment has lowered.
  Timestamp shortened_at;            // Only a run that had ended by then can have had that limit.

  [[nodiscard]] const Stop* stop() const;
  [[nodiscard]] const Attempt* find_attempt(const std::string& token) const;
};
void describe(Json& json, JobProgress& progress);
// The row's phase completes the state.
Result<JobProgress> progress_of(const StoredJob& stored);

// What the site itself has against a job's start in Slurm.
struct Deferral {
  Explanation why;                    // It is held for as long as there is a reason.
  std::optional<Timestamp> deadline;  // It must have ended by then, whenever it starts.
  bool is_known = true;               // Else there may be a reason, and no hold is lifted.
};

// The next three are not journaled: a new process finds them out again.

// What the views of Slurm's queue have shown.
struct JobSighting {
  // Only a view asked for after the last submit's answer can show that a job is absent.
  std::int64_t first_useful_view = 0;
  bool in_view = false;
  bool is_journal_current = true;  // As far as its market has shown.
  std::string queue_reason;        // Slurm's, while a task is pending.
  std::optional<Timestamp> expected_start;
  std::optional<Ticks> unstartable_since;
  std::optional<std::int64_t> shown_width;
  // A controller that has shown the present width cannot go back to an older one by itself.
  std::optional<Timestamp> width_seen_under;
  std::int64_t peak_since_seen = 1;
  bool awaits_nice = false;  // It was submitted held, only to get that with its release.
  Deferral deferral;
  bool awaits_release = false;  // Any hold of ours is about to be lifted.
  bool awaits_funds = false;    // All its pending tasks wait for room under its --max-cost.
  bool is_all_held = false;     // Slurm can start none of its pending tasks.
  bool is_barred = false;       // Likewise, because it is being changed.
  bool is_set_back = false;     // Someone has delayed it in Slurm, or raised its nice value.
  std::int64_t least_nice = 0;  // That its class may have been given.
};

// What it waits for.
struct JobWaits {
  Explanation dependency;
  Explanation obstacle;  // That, or whatever else keeps it or some of its tasks from starting.
  Explanation delay;     // That, or whatever else keeps it out of Slurm.
  bool review_due = true;
  bool has_news = false;  // For the jobs that depend on it.
  std::optional<Ticks> attempt_at;
  bool needs_avoided_nodes = false;  // Slurm has refused it without them.
  std::optional<Ticks> width_changed_at;
  std::vector<AmendmentVerdict> verdicts;  // To be reported in the step that journals them.
};

// The reading of its claims.
struct JobInspection {
  bool is_under_way = false;
  Ticks next_at{};
  std::optional<Ticks> late_since;
  ImageDigests unreported_images;
};

class Job {
 public:
  using Tasks = std::map<TaskIndex, Task>;

  // It has a new task for each of the request's. The signed text is given only for a new job.
  Job(JobRow row, JobProgress progress, JobRequest request, std::string signed_request = {});

  [[nodiscard]] const JobRow& row() const { return *row_; }
  [[nodiscard]] const JobProgress& progress() const { return *progress_; }
  [[nodiscard]] const JobRequest& request() const { return request_; }  // As amended.
  [[nodiscard]] Phase phase() const;
  [[nodiscard]] const Stop* stop() const { return progress_->stop(); }
  [[nodiscard]] const Status& reported() const { return progress_->reported; }
  [[nodiscard]] std::int64_t width() const { return progress_->width; }
  [[nodiscard]] const std::vector<Attempt>& attempts() const { return progress_->attempts; }
  [[nodiscard]] const Attempt* find_attempt(const std::string& token) const;
  [[nodiscard]] const Attempt* attempt_in_flight() const;

  [[nodiscard]] const Tasks& tasks() const { return tasks_; }
  auto tasks() { return std::ranges::subrange{tasks_.begin(), tasks_.end(), tasks_.size()}; }
  [[nodiscard]] const Task& task(TaskIndex index) const { return tasks_.at(index); }
  Task& task(TaskIndex index) { return tasks_.at(index); }
  Task* find_task(TaskIndex index);

  // Keeps the first stop, and returns whether this was it.
  bool request_stop(Stop stop);

  // What lets it start.
  void set_held(bool held);
  void note_holds();
  void set_leaving(bool is_leaving);
  void clear_dependencies();
  void note_dependency_states(std::vector<JobState> states);
  void finish_staging();
  void set_blocked(bool blocked);
  void refuse_attempts(Explanation why);
  void postpone_expiry(Timestamp until);
  void recall();
  void doubt_history();

  // Its place at the site.
  void take_position(std::int64_t position);
  void note_admission(Timestamp at);
  void set_width(std::int64_t width);
  void note_queued(std::optional<Timestamp> since);
  void note_reported(Status status);

  // Its amendments, one at a time. `retimed_under` is the controller that has taken a new limit.
  void propose(Proposal proposal);
  void admit_proposal();
  void reopen_proposal();  // Its attempt is no longer the job's last.
  void accept_proposal(std::optional<Timestamp> retimed_under = {});
  void refuse_proposal(Explanation why);
  void drop_proposal();  // It was decided in a time that the journal has lost.
  void recover_amendment(const Proposal& in_force);  // And so was this.
  void change_attempt(Attempt changed);
  void outdate_attempt();

  // The newest attempt's way. Only the first may change whose job it is.
  void begin_attempt(Attempt attempt, const std::string& user);
  void begin_preparing();
  void finish_preparing(Launch launch);  // That supersedes the older attempts.
  Launch begin_submitting();
  void finish_submitting(std::optional<SlurmJobId> answer);
  void withdraw_attempt();  // It is known not to be in Slurm.

  // The attempt that a record of Slurm's belongs to. One that the journal lacks is from before the
  // backup that it was restored from, and is adopted.
  const Attempt* recognise(const SlurmJob& row);
  void put_last(const std::string& token);  // That attempt is the one to amend, and to name.
  void note_deadline(const std::string& token);
  void note_shown(const SlurmJob& row, const Controller& controller);

  // Such a script is not in `request`, but only in the journal.
  [[nodiscard]] bool has_large_script() const { return script_bytes_ > 16 * limits::kib; }

  // For the journal.
  void restore_task(TaskIndex index, Task task) { tasks_[index] = std::move(task); }
  [[nodiscard]] bool is_row_unsaved() const { return row_.is_unsaved() || progress_.is_unsaved(); }
  [[nodiscard]] bool is_unsaved() const;
  [[nodiscard]] const std::string& unsaved_request() const { return signed_request_; }
  [[nodiscard]] bool has_unsaved_terms() const { return has_unsaved_terms_; }
  void saved();

  JobSighting seen;
  JobWaits waits;
  JobInspection inspection;

 private:
  // These change the phase, by which the table lists its jobs.
  friend class JobTable;
  void admit();
  void send_back();
  void finish();

  template <class From>
  Attempt& attempt_in();
  void take_terms(const Proposal& proposal);

  Journaled<JobRow> row_;
  Journaled<JobProgress> progress_;
  JobRequest request_;
  std::size_t script_bytes_;
  std::string signed_request_;
  bool has_unsaved_terms_ = false;
  Tasks tasks_;
};

JobFolder folder_of(const JobRow& row);
std::int64_t walltime_seconds(const Job& job);
// The same, or longer if Slurm may just have been told to allow that.
std::int64_t allowed_seconds(const Job& job);

// Nothing of the job can be in Slurm.
inline bool never_sent(const Job& job) { return job.attempts().empty() && !job.row().history_lost; }

bool has_started(const Job& job);
bool is_running(const Job& job);
std::int64_t open_tasks(const Job& job);
bool all_tasks_ended(const Job& job);

// How many of its tasks the tenant lets run at once.
std::int64_t signed_width(const Job& job);

inline const Stop* stop_of(const Job& job, const Task& task) {
  return task.stop() ? task.stop() : job.stop();
}

// Its tasks go to Slurm held, and each is released once its --max-cost has room for it.
inline bool has_cost_bound(const Job& job) {
  return job.request().spec.array && job.request().spec.max_cost;
}

inline bool lacks_funds(const Job& job, const Task& task) {
  return has_cost_bound(job) && !task.is_funded();
}

// Whether Slurm must not start it, be it for the first time or after a requeue.
inline bool must_not_run(const Job& job, const Task& task) {
  return job.progress().held || job.seen.deferral.why || lacks_funds(job, task);
}

inline bool awaits_dependency(const Job& job, const Task& task) {
  return !job.progress().cleared && !task.is_cleared();
}

inline bool must_hold(const Job& job, const Task& task) {
  return must_not_run(job, task) || awaits_dependency(job, task);
}

// It lies held in Slurm only because the site defers it, which ends by itself.
bool is_deferred(const Job& job);

}  // namespace spillway

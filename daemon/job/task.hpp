// One task of a job, with each of its runs. A job that is no array has the one task 0.
//
//   Open -> Ending -> Ended
//   Open -> Ended
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "daemon/job/run.hpp"

namespace spillway {

// How a job or a task is to end. A task that finishes first keeps its own result.
struct Stop {
  JobState state = JobState::cancelled;
  Explanation why;
};

// What the claims said of a task, with nothing seen of it in Slurm since.
struct Finding {
  bool intact = true;
  bool fence_asked = false;
  std::optional<Claim> claim;
  Timestamp asked_at;
};

// A pending record that has its nodes, and waits for their boot or for the controller's prolog.
struct Setup {
  std::string token;
  std::int64_t restart = 0;
  Timestamp seen_at;
};

// The pending record whose full run the job's --max-cost has room for.
struct Funding {
  std::string token;
  std::int64_t restart = 0;
};

// What this process has found out about a task. It is not journaled.
struct TaskSighting {
  enum class Place { absent, queued, configuring };  // In the last, it already holds its nodes.

  // How far the reading of its claims has got.
  struct Unread {};
  struct Asked {};
  struct Found {
    Finding finding;
    bool never_started = false;  // So it needs another attempt.
  };

  Place place = Place::absent;
  RunId queued_as;  // While it has a place.
  std::variant<Unread, Asked, Found> claims;
  bool fenced_early = false;
  std::optional<Timestamp> noteless_since;
  Explanation warning;  // For its tenant, while it runs.
};

class Task {
 public:
  struct Open {};
  struct Ending {
    Stop stop;
  };
  struct Ended {
    Status outcome;
  };

  [[nodiscard]] const Stop* stop() const;       // Only while it is ending.
  [[nodiscard]] const Status* outcome() const;  // Only once it has ended.
  [[nodiscard]] const Status& reported() const { return saved_->reported; }
  [[nodiscard]] std::span<const Run> runs() const { return runs_; }
  std::span<Run> runs() { return runs_; }
  [[nodiscard]] std::int64_t closed_slots() const { return saved_->closed_slots; }
  // Its own dependencies are met, while those of other tasks may not be.
  [[nodiscard]] bool is_cleared() const { return saved_->cleared; }
  // We have held it after this requeue. A crashed controller can bring that hold back.
  [[nodiscard]] bool is_held_again(std::int64_t restart) const {
    return saved_->held_again && saved_->held_restart.value_or(restart) >= restart;
  }
  [[nodiscard]] bool is_queued() const { return seen.place != TaskSighting::Place::absent; }
  [[nodiscard]] bool is_funded() const {
    const auto& funding = saved_->funding;
    return is_queued() && funding && funding->token == seen.queued_as.token &&
           funding->restart == seen.queued_as.restart;
  }
  // Slurm has nothing of it that is pending, running or still ending.
  [[nodiscard]] bool is_quiet() const;
  [[nodiscard]] const Finding* finding() const;
  [[nodiscard]] bool needs_attempt() const;

  // Its own way.
  void request_stop(Explanation why);  // It keeps the first.
  void end(Status outcome);
  void clear_dependencies();
  void fund();
  void note_hold_after_requeue(std::int64_t restart);
  void note_reported(Status status);
  void share_report(const Status& of_job);  // The job's row has it, so this is not saved.

  // Its runs. Each new one outdates what was concluded from the claims.
  Run* find_run(const SlurmJob& row);
  Run& record_run(const SlurmJob& row, bool has_prolog, std::int64_t setup_seconds);
  // Notes a run that we know of but never saw. Returns whether that was news.
  bool expect_run(RunId id, bool left_queue = false);
  // Runs can come and go between two views. Only accounting can tell of them.
  void expect_earlier_runs(const SlurmJob& row);
  void drop_placeholder(const SlurmJob& row);
  void drop_trivial_runs();
  void note_setup(Setup setup);
  void close_slot(std::int64_t slot);
  void reserve_slot(std::int64_t slot);  // No later attempt shares it.

  void forget_claims();
  void drop_retry();

  [[nodiscard]] bool is_unsaved() const;
  void saved();

  TaskSighting seen;

 private:
  friend void describe(Json& json, Task& task);

  struct Saved {
    std::variant<Open, Ending, Ended> state;
    Status reported;
    bool cleared = false;
    bool held_again = false;
    std::optional<std::int64_t> held_restart;  // Version 0.1.0 did not note it.
    std::optional<Setup> setup;
    std::optional<Funding> funding;
    std::int64_t closed_slots = 0;
    std::int64_t next_slot = 0;  // The least for a new attempt.
  };

  [[nodiscard]] RunId with_slot(RunId id) const;
  Run& add_run(Run run);
  [[nodiscard]] std::optional<Timestamp> last_seen_preparing(const RunId& id) const;

  Journaled<Saved> saved_;
  std::vector<Run> runs_;
};
void describe(Json& json, Task& task);

}  // namespace spillway

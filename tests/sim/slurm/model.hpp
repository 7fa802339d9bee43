// A Slurm with the real one's worst habits. Its controller saves every five seconds, so a kill
// makes it forget jobs, reuse their ids, rerun finished ones and show runs whose process is gone.
// It takes a node's word that a job has ended by id alone, and purges jobs whether or not slurmdbd
// has them. Some have prologs, some let jobs overrun, and some have a backup controller.
#pragma once

#include <deque>
#include <list>

#include "core/ports/scheduler.hpp"
#include "tests/sim/folders.hpp"

namespace spillway::sim {

inline constexpr std::int64_t node_cpus = 8;
inline constexpr Millis tick_length{500};
inline const std::string local_user = "local";

class SlurmModel {
 public:
  SlurmModel(World& world, Folders& folders);

  // calls.cpp. The first five need a controller that is up and not frozen.
  [[nodiscard]] Cluster survey() const;
  SubmitAnswer submit(const Submission& submission, bool is_awaited);
  QueueView view(const QueueQuery& query);
  void intervene(const Intervention& wanted);
  ChangeAnswer change(const Change& order);
  [[nodiscard]] AccountingView accounting(const AccountingQuery& query) const;
  [[nodiscard]] Presence probe(SlurmJobId id) const;

  // local_jobs.cpp
  Census census(const CensusQuery& query);

  // crashes.cpp
  void kill_controller(Millis downtime);
  [[nodiscard]] std::int64_t lives() const { return lives_; }
  [[nodiscard]] bool is_up() const { return !world_.controller_down && !needs_boot_; }

  // meddling.cpp
  void submit_local_job();
  void smuggle_job();  // A running script submits one, or a local user copies its token.
  void meddle();       // An operator, a job's owner or the hardware does something to a job.

  // load.cpp: what each of our jobs runs, or could start without us. Each task has one node.
  [[nodiscard]] std::map<const JobTruth*, Allocation> load() const;
  [[nodiscard]] bool has_tenants_jobs() const;

  std::int64_t nice_sold = 0;

 private:
  struct Record {
    SlurmJob row;
    JobTruth* job = nullptr;  // Unless it is a local user's, or smuggled.
    SmuggledJob* smuggled = nullptr;
    std::string folder;
    Millis duration{};
    std::int64_t signed_cpus = 0;
    Seconds submitted_walltime{};
    bool requeues_failed_launch = false;
    bool may_get_unpriced_gpu = false;
    bool follows_completion = false;
    Ticks eligible_at{};

    RunTruth* run = nullptr;  // Once a job's record has started.
    Timestamp launch_at;      // When its prolog ends.
    bool prolog_fails = false;
    bool lacks_process = false;
    std::int64_t suspended_seconds = 0;
    std::optional<Timestamp> suspended_at;

    [[nodiscard]] bool is_local() const { return row.user == local_user && row.token.empty(); }
    [[nodiscard]] TaskTruth& task() const { return job->tasks[row.tasks.front()]; }
  };

  struct State {
    std::map<SlurmJobId, Record> records;
    std::uint32_t next_id = 1;
  };

  // A batch script on its node.
  struct Process {
    Claim self;
    JobTruth* job = nullptr;
    RunTruth* run = nullptr;
    std::string folder;
    Millis left{};
    Timestamp launch_at;
    Seconds walltime{};  // As its environment has it.
    bool claimed = false;
    bool pinged = false;
    bool suspended = false;
    Ticks timer_at = Ticks::max();
    std::optional<Ticks> killed_at;         // When its script ends, since it must yield.
    std::optional<Ticks> finished_at;       // Its script has.
    std::optional<std::int64_t> exit_code;  // Set once it has ended, until the controller hears.
  };

  static std::string describe(const Record& record);
  [[nodiscard]] bool answers() const { return is_up() && !world_.controller_frozen; }
  Record& add_record(Record record);
  [[nodiscard]] std::int64_t seconds_of(const Record& record) const;
  [[nodiscard]] SlurmJob shown(const Record& record) const;
  [[nodiscard]] SlurmJob shown_in_queue(const Record& record) const;
  void act_on(Record& record, const Intervention& wanted);

  // scheduling.cpp
  void tick();
  void take_ends();
  void account_and_purge();
  void schedule();
  [[nodiscard]] bool is_throttled(const SlurmJob& task) const;
  [[nodiscard]] bool is_past_limit(const Record& record, Seconds by) const;
  void start(Record& record);
  void fail_launch(Record& record);
  void end(Record& record, SlurmState state, Actor by, std::int64_t exit_code = 0);
  void requeue(Record& record, SlurmState recorded_as, Actor by);
  void note_seconds(const Record& record) const;

  // local_jobs.cpp
  [[nodiscard]] std::optional<Timestamp> local_waits_since() const;
  void ask_to_yield(const Record& record);
  void end_yielded(Process& process);

  // wrapper.cpp
  void run(Process& process);
  void claim(Process& process);
  void finish(Process& process);
  void leave_note(Process& process);
  void run_timers();
  void signal_processes(SlurmJobId id, bool leave_notes);

  void note_shared_id(const Record& record);
  void note_rollback();
  void come_back();
  void end_unknown_processes();
  void disturb_pending(Record& record);
  void disturb_running(Record& record);
  void suspend(Record& record);

  World& world_;
  Folders& folders_;
  const SlurmSetup& setup_;
  State state_;
  State saved_;
  Ticks saved_at_{};
  Timestamp started_;
  std::optional<Ticks> came_back_at_;
  std::int64_t lives_ = 0;
  bool needs_boot_ = false;
  std::list<Process> processes_;
  std::deque<Record> unaccounted_;
  std::map<std::tuple<SlurmJobId, Timestamp, std::int64_t>, SlurmJob> accounted_;
  std::map<std::string, Timestamp> failed_nodes_;  // Each run has a node of its own.
};

}  // namespace spillway::sim

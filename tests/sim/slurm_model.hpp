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

// A node's prolog shows in the job's record only with PrologFlags=Alloc.
enum class Prolog { none, controllers, nodes_shown, nodes_hidden };

class SlurmModel {
 public:
  SlurmModel(World& world, Folders& folders);

  // The controller's calls. It must be up and not frozen.
  SubmitAnswer submit(const Submission& submission);
  QueueView view(const QueueQuery& query);
  void intervene(const Intervention& wanted);

  [[nodiscard]] AccountingView accounting(const AccountingQuery& query) const;
  [[nodiscard]] Presence probe(SlurmJobId id) const;

  void kill_controller(Millis downtime);
  void submit_local_job();
  void meddle();  // An operator, a job's owner or the hardware does something to a job.

  [[nodiscard]] std::size_t requests_alive() const;

  // What the user's jobs, or all of ours, run or could start without us. Each task has one node.
  [[nodiscard]] Allocation could_run(const std::string& user = {}) const;
  [[nodiscard]] std::int64_t lives() const { return lives_; }
  [[nodiscard]] bool is_up() const { return !down && !needs_boot_; }

  Spell down;
  Spell frozen;
  Spell queue_full;
  Spell accounting_down;
  const bool has_accounting;
  const bool nodes_answer;
  const Prolog prolog;
  std::int64_t nice_sold = 0;

 private:
  struct Record {
    SlurmJob row;
    std::string folder;
    Timestamp submitted;
    Ticks eligible_at{};
    std::int64_t suspended_seconds = 0;
    std::optional<Timestamp> suspended_at;
    std::optional<std::int64_t> process_gone_at;  // In its seconds.
    bool requeues_failed_launch = false;
    Timestamp launch_at;  // When its prolog ends.
    bool prolog_fails = false;
  };

  struct State {
    std::map<SlurmJobId, Record> records;
    std::uint32_t next_id = 1;
  };

  struct Process {
    Claim self;
    std::string folder;
    Millis left{};
    Timestamp launch_at;
    bool claimed = false;
    bool pinged = false;
    bool suspended = false;
    std::optional<std::int64_t> exit_code;  // Set once it has ended, until the controller hears.
  };

  void tick();
  void schedule();
  void start(Record& record);
  void run(Process& process);
  void end(Record& record, SlurmState state, std::int64_t exit_code = 0);
  void requeue(Record& record, SlurmState recorded_as);
  void put_back(Record& record);
  void fail_launch(Record& record);
  void signal_processes(SlurmJobId id, bool leave_notes);
  void come_back();
  void note_operators_cancel(const Record& record);
  void disturb_running(Record& record);
  [[nodiscard]] SlurmJob shown(const Record& record) const;
  [[nodiscard]] bool is_throttled(const SlurmJob& task) const;
  void note_billable(const Record& record);
  [[nodiscard]] JobTruth* job_of(const std::string& token) const;
  [[nodiscard]] TaskTruth& task_of(const Record& record);

  World& world_;
  Folders& folders_;
  const Seconds min_job_age_;
  const std::size_t running_max_;
  const Millis took_;
  const Seconds over_time_;
  State state_;
  State saved_;
  Ticks saved_at_{};
  Timestamp started_;
  std::optional<Ticks> came_back_at_;
  std::int64_t lives_ = 0;
  bool needs_boot_ = false;
  std::optional<Timestamp> killed_at_;
  std::list<Process> processes_;
  std::deque<Record> unaccounted_;
  std::map<std::tuple<SlurmJobId, Timestamp, std::int64_t>, SlurmJob> accounted_;
  std::map<SlurmJobId, SlurmJob> first_use_of_id_;
  std::map<std::string, Timestamp> failed_nodes_;  // Each run has a node of its own.
  TaskTruth nobodys_task_;
};

}  // namespace spillway::sim

// What a site tells a tenant about a job.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/crypto/crypto.hpp"
#include "core/job/allocation.hpp"
#include "core/job/reason_code.hpp"
#include "core/job/spec.hpp"

namespace spillway {

// A shell gives this plus the signal as the status of a program that the signal ended.
inline constexpr int signal_base = 128;

enum class SlurmJobId : std::uint32_t {};

enum class JobState {
  posted,
  waiting,
  pending,
  running,
  completed,
  failed,
  timeout,
  cancelled,
  rejected,
  lost,
};
constexpr auto names_of(JobState) {
  return words("posted", "waiting", "pending", "running", "completed", "failed", "timeout",
               "cancelled", "rejected", "lost");
}
constexpr bool is_before_slurm(JobState state) {
  return is_one_of(state, JobState::posted, JobState::waiting);
}
constexpr bool is_before_start(JobState state) {
  return is_before_slurm(state) || state == JobState::pending;
}
constexpr bool is_final(JobState state) {
  return !is_before_start(state) && state != JobState::running;
}

// What a run made of its allocation, as far as its site measures that. It is never billed.
struct Used {
  std::optional<std::int64_t> cpu_seconds;
  std::optional<std::int64_t> peak_memory_mib;  // On one node.
  std::optional<std::int64_t> gpu_percent;      // The highest that was seen.
  bool is_rough = false;  // The run was too short for Slurm's samples, so the peaks may be higher.
  bool operator==(const Used&) const = default;
};
void describe(Json& json, Used& used);

// "sha256:HASH" by the image's full name.
using ImageDigests = std::map<std::string, std::string>;

struct Status {
  JobState state = JobState::posted;
  std::string reason;
  ReasonCode reason_code = ReasonCode::none;
  std::optional<std::int64_t> exit_code;  // 128 plus the number for a signal, as a shell has it.
  std::optional<SlurmJobId> slurm_job_id;
  std::optional<Timestamp> started_at;
  std::optional<Timestamp> ended_at;
  std::optional<Timestamp> expected_start;  // While it has not started, where that can be told.
  std::optional<Allocation> allocation;     // Once it has started.
  // Slurm's own word, where it says more than `state`: "Priority", "SUSPENDED" or "OUT_OF_MEMORY".
  std::string slurm_says;
  // Of a running array: why the tasks that have not started wait.
  std::optional<Explanation> waiting_tasks;
  Used used;            // By a task's last run, once the task has ended.
  ImageDigests images;  // Those that the job has pulled, once one of its tasks has ended.

  bool operator==(const Status&) const = default;
  [[nodiscard]] Explanation explanation() const { return {reason_code, reason}; }
  void explain(Explanation why) {
    reason_code = why.code;
    reason = std::move(why.text);
  }
};
void describe(Json& json, Status& status);

inline Status status_with(JobState state, Explanation why) {
  return {state, std::move(why.text), why.code};
}

struct TaskStatus {
  TaskIndex task = 0;
  Status status;  // In JSON its fields stand beside "task".
  bool operator==(const TaskStatus&) const = default;
};
void describe(Json& json, TaskStatus& status);

// What a site has made of an amendment. Without a refusal it is in force.
struct AmendmentVerdict {
  std::string amendment;  // Its signed text.
  Explanation refusal;
};
void describe(Json& json, AmendmentVerdict& verdict);

struct StatusReport {
  Digest request;
  Timestamp at;
  Status status;  // In JSON its fields stand beside the others.
  // An array's tasks that changed. One never reported has not started: it waits while the job
  // lives, and then shares the job's end.
  std::vector<TaskStatus> tasks;
  std::optional<AmendmentVerdict> verdict;
};
void describe(Json& json, StatusReport& report);

}  // namespace spillway

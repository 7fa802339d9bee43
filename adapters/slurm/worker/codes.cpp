#include "adapters/slurm/worker/codes.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "adapters/slurm/strings.hpp"
#include "adapters/slurm/worker/libslurm.hpp"

namespace spillway::slurm {
namespace {

bool is_one_of(int code, std::initializer_list<int> codes) {
  return std::ranges::find(codes, code) != codes.end();
}

// Slurm names the limit only in the text that libslurm prints.
Answer classify_policy(std::string_view detail) {
  const std::string_view limit = detail.substr(detail.rfind(' ') + 1);
  if (limit.contains("SubmitJob")) return Answer::later;
  return is_unstartable(limit) ? Answer::refused : Answer::undecided;
}

SlurmState base_state(std::uint32_t state) {
  switch (state & JOB_STATE_BASE) {
    case JOB_PENDING:
      return SlurmState::pending;
    case JOB_RUNNING:
      return (state & JOB_CONFIGURING) != 0 ? SlurmState::pending : SlurmState::running;
    case JOB_SUSPENDED:
      return SlurmState::suspended;
    case JOB_COMPLETE:
      return SlurmState::completed;
    case JOB_CANCELLED:
      return SlurmState::cancelled;
    case JOB_FAILED:
      return SlurmState::failed;
    case JOB_TIMEOUT:
      return SlurmState::timeout;
    case JOB_NODE_FAIL:
    case JOB_BOOT_FAIL:
      return SlurmState::node_failed;
    case JOB_PREEMPTED:
      return SlurmState::preempted;
    case JOB_DEADLINE:
      return SlurmState::deadline;
    case JOB_OOM:
      return SlurmState::out_of_memory;
    default:
      return SlurmState::unknown;
  }
}

}  // namespace

std::optional<Answer> classify_refusal(int code, std::string_view detail) {
  if (code == ESLURM_ACCOUNTING_POLICY) return classify_policy(detail);
  if (is_one_of(code, {EAGAIN, queue_is_full, ESLURM_PARTITION_NOT_AVAIL, ESLURM_PARTITION_DOWN,
                       ESLURM_NODES_BUSY, ESLURM_NODE_NOT_AVAIL, ESLURM_WRITING_TO_FILE,
                       ESLURM_DISABLED, ESLURM_USER_ID_MISSING, ESLURM_GROUP_ID_MISSING})) {
    return Answer::later;
  }
  // SLURM_ERROR is how a site's submit plugin says no.
  if (is_one_of(code, {SLURM_ERROR,
                       ESLURM_ACCESS_DENIED,
                       ESLURM_BAD_TASK_COUNT,
                       ESLURM_INVALID_ACCOUNT,
                       ESLURM_INVALID_ARRAY,
                       ESLURM_INVALID_CPU_COUNT,
                       ESLURM_INVALID_FEATURE,
                       ESLURM_INVALID_GRES,
                       ESLURM_INVALID_GRES_TYPE,
                       ESLURM_INVALID_NODE_COUNT,
                       ESLURM_INVALID_PARTITION_NAME,
                       ESLURM_INVALID_QOS,
                       ESLURM_INVALID_TASK_MEMORY,
                       ESLURM_INVALID_TIME_LIMIT,
                       ESLURM_INVALID_TRES,
                       ESLURM_INVALID_WCKEY,
                       ESLURM_JOB_MISSING_REQUIRED_PARTITION_GROUP,
                       ESLURM_PATHNAME_TOO_LONG,
                       ESLURM_REQUESTED_NODE_CONFIG_UNAVAILABLE,
                       ESLURM_REQUESTED_PART_CONFIG_UNAVAILABLE,
                       ESLURM_TOO_MANY_REQUESTED_CPUS,
                       ESLURM_UNSUPPORTED_GRES})) {
    return Answer::refused;
  }
  // Slurm numbers the controller's own verdicts from 2000 to 2999. A plugin may use the other two.
  const bool is_verdict = code / 1000 == 2 && code != ESLURM_IN_STANDBY_MODE;
  if (is_verdict || is_one_of(code, {EPERM, EINVAL})) return Answer::undecided;
  return std::nullopt;
}

void set_state(SlurmJob& job, std::uint32_t state, std::uint32_t exit_code, bool was_given_nodes) {
  job.state = state == JOB_REQUEUE ? SlurmState::requeued : base_state(state);
  job.completing = (state & JOB_COMPLETING) != 0;
  if (!has_ended(job.state)) return;

  // In place of a wait status Slurm stores slurmd's error number, or 1 for a failed prolog. The
  // wrapper never ends by signal 1. The reason is no help: 22.05 says JobLaunchFailure for any
  // signal.
  const int status = static_cast<int>(exit_code);
  const bool is_slurms_own = exit_code == 1 || (exit_code > 0xff && !WIFEXITED(status));
  if (is_slurms_own) {
    if (job.state == SlurmState::failed && was_given_nodes) job.state = SlurmState::launch_failed;
  } else if (WIFEXITED(status)) {
    job.exit_code = WEXITSTATUS(status);
  } else if (WTERMSIG(status) < NSIG) {
    job.signal = WTERMSIG(status);
  }
}

void set_identity(SlurmJob& job, std::uint32_t id, std::uint32_t array_id, std::uint32_t task,
                  std::string_view pending_tasks) {
  job.id = SlurmJobId{id};
  job.job = SlurmJobId{array_id == 0 ? id : array_id};
  if (array_id == 0) {
    job.tasks = {0};
  } else if (task != NO_VAL) {
    job.tasks = {task};
  } else {
    job.tasks = parse_tasks(pending_tasks);
  }
}

}  // namespace spillway::slurm

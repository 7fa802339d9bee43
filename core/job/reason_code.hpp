// Why a job waits, was refused or has ended. Programs match on the code, and people read the
// sentence beside it. A code never changes its meaning; docs/tenant/reasons.md lists them.
#pragma once

#include <string>

#include "core/base/json.hpp"

namespace spillway {

// One list gives both the values and their words.
#define SPILLWAY_REASON_CODES(X)                    \
  X(none)                                           \
  X(other) /* From a program of another version. */ \
  /* It waits at the market or at the site. */      \
  X(awaiting_site)                                  \
  X(moving)                                         \
  X(in_line)                                        \
  X(held)                                           \
  X(dependency)                                     \
  X(begin_time)                                     \
  X(staging_files)                                  \
  X(limit_reached)                                  \
  X(budget_reached)                                 \
  X(workflow_heads)                                 \
  X(maintenance)                                    \
  X(draining)                                       \
  X(outside_hours)                                  \
  X(local_jobs_waiting)                             \
  X(tenant_suspended)                               \
  X(slurm_unavailable)                              \
  X(slurm_deferred)                                 \
  X(workspace_unavailable)                          \
  X(retrying)                                       \
  /* It is in Slurm's queue. */                     \
  X(queued)                                         \
  X(resources)                                      \
  X(priority)                                       \
  X(operator_hold)                                  \
  X(array_throttle)                                 \
  X(cost_bound)                                     \
  X(partition_unavailable)                          \
  X(nodes_unavailable)                              \
  X(reservation)                                    \
  X(slurm_limit)                                    \
  /* It runs. */                                    \
  X(tasks_running)                                  \
  X(suspended)                                      \
  X(idle_warning)                                   \
  X(yielding)                                       \
  X(requeued)                                       \
  X(awaiting_result)                                \
  /* It ended by itself, or Slurm ended it. */      \
  X(succeeded)                                      \
  X(exit_code)                                      \
  X(signal)                                         \
  X(time_limit)                                     \
  X(time_limit_lowered)                             \
  X(out_of_memory)                                  \
  X(node_failure)                                   \
  X(preempted)                                      \
  X(disk_full)                                      \
  X(launch_failed)                                  \
  X(start_failed)                                   \
  X(slurm_deadline)                                 \
  X(cancelled_in_slurm)                             \
  /* It was cancelled. */                           \
  X(cancelled_by_tenant)                            \
  X(cancelled_by_operator)                          \
  X(closed_by_market)                               \
  X(head_ended)                                     \
  X(dependency_failed)                              \
  X(expired)                                        \
  X(queue_time_limit)                               \
  X(cost_ceiling)                                   \
  X(cost_bound_reached)                             \
  X(withdrawn)                                      \
  X(idle)                                           \
  X(over_quota)                                     \
  X(changed_in_slurm)                               \
  X(stopped_by_site)                                \
  X(escrow_ended)                                   \
  /* It was refused. */                             \
  X(tenant_not_served)                              \
  X(bad_signature)                                  \
  X(key_handed_over)                                \
  X(invalid_request)                                \
  X(request_too_new)                                \
  X(duplicate_request)                              \
  X(not_offered)                                    \
  X(exceeds_limit)                                  \
  X(grant_refused)                                  \
  X(storage_limit)                                  \
  X(inputs_failed)                                  \
  X(slurm_refused)                                  \
  X(unstartable)                                    \
  X(bad_escrow)                                     \
  /* Of an amendment. */                            \
  X(amended)                                        \
  X(too_late)                                       \
  /* Its result is not known. */                    \
  X(lost_by_slurm)                                  \
  X(claims_missing)                                 \
  X(lost_by_site)                                   \
  X(site_timeout)

#define SPILLWAY_VALUE(code) code,
enum class ReasonCode { SPILLWAY_REASON_CODES(SPILLWAY_VALUE) };
#undef SPILLWAY_VALUE

#define SPILLWAY_WORD(code) #code,
constexpr auto names_of(ReasonCode) {
  return std::to_array<std::string_view>({SPILLWAY_REASON_CODES(SPILLWAY_WORD)});
}
#undef SPILLWAY_WORD
#undef SPILLWAY_REASON_CODES

// The text is for the job's tenant. It is false while there is nothing to explain.
struct Explanation {
  ReasonCode code = ReasonCode::none;
  std::string text;
  bool operator==(const Explanation&) const = default;
  explicit operator bool() const { return code != ReasonCode::none; }
};
void describe(Json& json, Explanation& why);

// The fields "reason" and "reason_code", both null where there is none. A sentence whose code is
// missing or unknown reads as `other`.
void describe_reason(Json& json, std::string& text, ReasonCode& code);

}  // namespace spillway

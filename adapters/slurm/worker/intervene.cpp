// Acts on the jobs that the controller confirms as ours.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "adapters/slurm/worker/codes.hpp"
#include "adapters/slurm/worker/session.hpp"
#include "core/transfer/job_call.hpp"

namespace spillway::slurm {
namespace {

// What to tell Slurm to act on, given the records of that job id: "7", "7_1-3" or nothing.
std::string target_of(const Intervention& order, const std::vector<const SlurmJob*>& records) {
  std::vector<TaskIndex> named = order.tasks;
  std::ranges::sort(named);
  std::vector<TaskIndex> chosen;
  std::size_t alive = 0;
  for (const SlurmJob* job : records) {
    if (has_ended(job->state)) continue;
    alive += job->tasks.size();
    if (job->token != order.token || job->user != order.user) continue;
    if (order.only_pending && job->state != SlurmState::pending) continue;
    // Either would undo an operator's hold.
    if (order.act == Act::hold && is_hold(job->reason)) continue;
    if (order.act == Act::release && job->reason != held_by_user) continue;
    if (order.act == Act::retry && !is_held_after_failed_launch(job->reason)) continue;
    if (order.act == Act::signal && job->state != SlurmState::running) continue;
    if (order.act == Act::unbar && !job->is_barred) continue;
    if (order.restart && order.restart != job->restart) continue;
    std::ranges::copy_if(job->tasks, std::back_inserter(chosen), [&](TaskIndex task) {
      return named.empty() || std::ranges::binary_search(named, task);
    });
  }
  if (chosen.empty()) return {};
  std::ranges::sort(chosen);
  const std::string id = std::to_string(std::to_underlying(order.job));
  return chosen.size() == alive ? id : fmt::format("{}_{}", id, format_indexes(chosen));
}

// As `scontrol uhold`, `release` and `update ArrayTaskThrottle` do. A task that has just started is
// no failure.
int update_target(std::string target, const Intervention& order, Timestamp now) {
  job_desc_msg_t change{};
  slurm_init_job_desc_msg(&change);
  change.job_id_str = target.data();
  std::string throttle = std::to_string(order.throttle);
  if (order.act == Act::throttle) change.array_inx = throttle.data();
  if (order.act == Act::release || order.act == Act::retry) change.priority = INFINITE;
  // Slurm would wait two minutes, where a node refuses a launch only in the second of the last.
  if (order.act == Act::retry) change.begin_time = to_unix(now + Seconds{2});
  if (order.act == Act::unbar) change.begin_time = to_unix(now);
  if (order.act == Act::retime) change.time_limit = static_cast<std::uint32_t>(order.minutes);
  if (order.act == Act::reschedule)
    change.deadline = order.deadline ? to_unix(*order.deadline) : NO_VAL;
  if (order.nice) change.nice = static_cast<std::uint32_t>(NICE_OFFSET + *order.nice);
  std::string mark = our_mark;
  if (order.mark) change.admin_comment = mark.data();
  if (order.act == Act::hold) {
    change.priority = 0;
    change.alloc_sid = ALLOC_SID_USER_HOLD;
  }
  job_array_resp_msg_t* by_task = nullptr;
  const int result = slurm_update_job2(&change, &by_task);
  if (by_task != nullptr) slurm_free_job_array_resp(by_task);
  return result;
}

int cancel(const std::string& target) {
  return slurm_kill_job2(target.c_str(), SIGKILL, 0, nullptr);
}

int requeue(std::string target) {
  job_array_resp_msg_t* by_task = nullptr;
  const int result = slurm_requeue2(target.data(), JOB_RUNNING, &by_task);
  bool is_refused = result != SLURM_SUCCESS && errno == ESLURM_DISABLED;
  if (by_task != nullptr) {
    is_refused |= std::ranges::count(std::span{by_task->error_code, by_task->job_array_count},
                                     std::uint32_t{ESLURM_DISABLED}) > 0;
    slurm_free_job_array_resp(by_task);
  }
  return is_refused ? cancel(target) : result;
}

// Of the one task that the order names.
bool has_steps(const Intervention& order, const std::vector<const SlurmJob*>& records) {
  const auto record = std::ranges::find_if(records, [&](const SlurmJob* job) {
    return job->state == SlurmState::running && (order.tasks.empty() || job->tasks == order.tasks);
  });
  job_step_info_response_msg_t* steps = nullptr;
  if (record == records.end() ||
      load_steps(std::to_underlying((*record)->id), &steps) != SLURM_SUCCESS || steps == nullptr)
    return false;
  const Owned<job_step_info_response_msg_t, slurm_free_job_step_info_response_msg> owned{steps};
  return std::ranges::any_of(
      std::span{steps->job_steps, steps->job_step_count}, [&](const job_step_info_t& step) {
        return step.step_id.job_id == std::to_underlying((*record)->id) &&
               step.step_id.step_id != SLURM_BATCH_SCRIPT &&
               step.step_id.step_id != SLURM_EXTERN_CONT && text(step.name) != stream_step_name;
      });
}

int carry_out(const std::string& target, const Intervention& order,
              const std::vector<const SlurmJob*>& records, Timestamp now) {
  if (order.act == Act::cancel) return cancel(target);
  if (order.act == Act::requeue) return requeue(target);
  if (order.act != Act::signal) return update_target(target, order, now);
  std::uint16_t flags = order.reach == SignalReach::all ? KILL_FULL_JOB : 0;
  if (order.reach == SignalReach::script ||
      (order.reach == SignalReach::steps_or_script && !has_steps(order, records)))
    flags = KILL_JOB_BATCH;
  return slurm_kill_job2(target.c_str(), static_cast<std::uint16_t>(order.signal), flags, nullptr);
}

}  // namespace

Result<void> intervene(Session& session, const std::vector<Intervention>& interventions) {
  std::set<std::string> owners;
  std::set<std::string> intruders;
  for (const Intervention& order : interventions) {
    owners.insert(order.user);
    if (order.token.empty()) intruders.insert(order.user);
  }
  const auto view = load_queue(session, {.users = {intruders.begin(), intruders.end()},
                                         .owners = {owners.begin(), owners.end()}});
  if (!view) return fail(view.error());
  std::map<SlurmJobId, std::vector<const SlurmJob*>> records;
  for (const auto* list : {&view->jobs, &view->foreign}) {
    for (const SlurmJob& job : *list) records[job.job].push_back(&job);
  }

  Result<void> outcome;
  for (const Intervention& order : interventions) {
    const std::string target = target_of(order, records[order.job]);
    if (target.empty()) continue;
    if (const auto user = session.tenant(order.user); !user) {
      outcome = fail(user.error());
      continue;
    }
    if (carry_out(target, order, records[order.job], view->now) == SLURM_SUCCESS) continue;
    const int code = errno;
    if (code == ESLURM_ALREADY_DONE || code == ESLURM_INVALID_JOB_ID || code == ESLURM_JOB_FINISHED)
      continue;
    // Without an operator's rights the job meets its old deadline, and is submitted again.
    if (is_one_of(order.act, Act::reschedule, Act::retime) && code == ESLURM_ACCESS_DENIED)
      continue;
    outcome = session.failure(fmt::format("{} Slurm's job {}", name_of(order.act), target));
    if (!classify_refusal(code, "")) break;  // In an outage each further call would wait too.
  }
  return outcome;
}

}  // namespace spillway::slurm

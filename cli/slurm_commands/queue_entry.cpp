#include "cli/slurm_commands/queue_entry.hpp"

#include <fmt/format.h>
#include <grp.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "cli/framework/command.hpp"
#include "cli/framework/wording.hpp"
#include "core/base/text.hpp"
#include "core/job/patterns.hpp"
#include "core/job/task_number.hpp"

namespace spillway::cli::slurm_commands {
namespace {

// With those that no job here is ever in, since tools list them.
constexpr auto queue_states = std::to_array<State>({pending,
                                                    running,
                                                    completing,
                                                    {"SUSPENDED", "S"},
                                                    {"COMPLETED", "CD"},
                                                    {"FAILED", "F"},
                                                    {"CANCELLED", "CA"},
                                                    {"TIMEOUT", "TO"},
                                                    {"NODE_FAIL", "NF"},
                                                    {"PREEMPTED", "PR"},
                                                    {"DEADLINE", "DL"},
                                                    {"OUT_OF_MEMORY", "OOM"},
                                                    {"BOOT_FAIL", "BF"},
                                                    {"CONFIGURING", "CF"},
                                                    {"REQUEUED", "RQ"},
                                                    {"REQUEUE_HOLD", "RH"},
                                                    {"REQUEUE_FED", "RF"},
                                                    {"RESIZING", "RS"},
                                                    {"RESV_DEL_HOLD", "RD"},
                                                    {"REVOKED", "RV"},
                                                    {"SIGNALING", "SI"},
                                                    {"SPECIAL_EXIT", "SE"},
                                                    {"STAGE_OUT", "SO"},
                                                    {"STOPPED", "ST"}});

State state_for(JobState state) {
  switch (state) {
    case JobState::posted:
    case JobState::waiting:
    case JobState::pending:
      return pending;
    case JobState::running:
      return running;
    case JobState::completed:
      return state_named("COMPLETED");
    case JobState::failed:
    case JobState::rejected:
      return state_named("FAILED");
    case JobState::timeout:
      return state_named("TIMEOUT");
    case JobState::cancelled:
      return state_named("CANCELLED");
    case JobState::lost:
      return state_named("NODE_FAIL");
  }
  std::unreachable();
}

std::string path_of(const QueueEntry& entry, const std::string& pattern) {
  const ledger::Job& job = *entry.job;
  std::string path = with_job_id(pattern, job.id, job.array.has_value());
  const auto fill = [&](std::string_view mark, const std::string& value) {
    for (std::size_t at = 0; (at = path.find(mark, at)) != std::string::npos; at += value.size())
      path.replace(at, mark.size(), value);
  };
  if (!entry.is_range && !entry.tasks.empty()) {
    fill(with_job_id("%j", job.id, true), entry.raw_id());
    fill("%a", entry.task_ids());
  }
  fill("%x", job.name);
  return path.starts_with('/') || job.places.folder.empty() ? path : job.places.folder + "/" + path;
}

}  // namespace

State state_named(std::string_view name) {
  for (const State& state : queue_states) {
    if (lower_case(name) == lower_case(state.word) || lower_case(name) == lower_case(state.code))
      return state;
  }
  throw Failure{Reason::invalid, fmt::format("Invalid job state specified: {}", name),
                "use one such as PENDING, RUNNING or COMPLETED"};
}

std::string to_string(ExitCode exit) { return fmt::format("{}:{}", exit.code, exit.signal); }

std::string QueueEntry::task_ids() const {
  const bool throttled = is_range && job->array->throttle > 0;
  return format_indexes(tasks) + (throttled ? fmt::format("%{}", job->array->throttle) : "");
}

std::string QueueEntry::id() const {
  if (tasks.empty()) return job->id;
  return is_range ? fmt::format("{}_[{}]", job->id, task_ids())
                  : fmt::format("{}_{}", job->id, task_ids());
}

std::string QueueEntry::raw_id() const {
  return is_range || tasks.empty() ? job->id : task_number(job->id, tasks.front());
}

State QueueEntry::state() const {
  const auto* const exact = std::ranges::find(queue_states, status.slurm_says, &State::word);
  if (!is_before_start(status.state) && exact != queue_states.end()) return *exact;
  return state_for(status.state);
}

State QueueEntry::queue_state() const {
  return job->cancel_requested && !is_final(status.state) ? completing : state();
}

std::string QueueEntry::reason() const {
  if (status.state == JobState::timeout) return "TimeLimit";
  if (status.state == JobState::rejected) return "BadConstraints";
  if (state().code == "NF") return "NodeDown";
  // Tools know no other words for a failure.
  if (status.state == JobState::failed && status.slurm_says != "PREEMPTED")
    return exit_code().code != 0 ? "NonZeroExitCode" : "JobLaunchFailure";
  if (!is_before_start(status.state)) return "None";
  if (job->on_hold) return "JobHeldUser";
  // The site keeps a job to its conditions by a hold, so the code says more than that word does.
  if (!status.slurm_says.empty() && status.slurm_says != "JobHeldUser") return status.slurm_says;
  // The begin time is known before the site has said anything.
  if (status.reason_code == ReasonCode::begin_time || job->conditions.begin > now)
    return "BeginTime";
  if (status.reason_code == ReasonCode::dependency) return "Dependency";
  if (status.reason_code == ReasonCode::held) return "JobHeldUser";
  return status.state == JobState::waiting ? "SiteLimit" : "None";
}

ExitCode QueueEntry::exit_code() const {
  const std::int64_t code = status.exit_code.value_or(status.state == JobState::rejected ? 1 : 0);
  const bool is_signal = code > signal_base && status.reason_code != ReasonCode::exit_code;
  return is_signal ? ExitCode{0, code - signal_base} : ExitCode{code, 0};
}

ExitCode QueueEntry::script_exit_code() const {
  const bool ended_by_slurm =
      status.state == JobState::cancelled || status.state == JobState::timeout;
  return ended_by_slurm && status.started_at ? ExitCode{0, SIGTERM} : exit_code();
}

Seconds QueueEntry::elapsed() const {
  return status.started_at ? std::max(status.ended_at.value_or(now) - *status.started_at, Seconds{})
                           : Seconds{};
}

Seconds QueueEntry::time_limit() const {
  return std::chrono::minutes{job->resources.minutes.value_or(0)};
}

std::optional<Timestamp> QueueEntry::start() const {
  return status.started_at ? status.started_at : status.expected_start;
}

std::optional<Timestamp> QueueEntry::end() const {
  if (is_final(status.state) || !start()) return status.ended_at;
  return *start() + time_limit();
}

Allocation QueueEntry::asked() const {
  const Resources resources = spelled_out(job->resources).value_or(job->resources);
  const std::int64_t node_count = resources.nodes.value_or(1);
  const std::int64_t task_count =
      resources.tasks.value_or(node_count * resources.tasks_per_node.value_or(1));
  Allocation sum{.nodes = node_count, .cpus = task_count * resources.cpus_per_task.value_or(1)};
  const auto count_of = [&](Per per) -> std::int64_t {
    if (per == Per::node) return node_count;
    if (per == Per::task) return task_count;
    if (per == Per::cpu) return sum.cpus;
    return per == Per::gpu ? gpu_count(sum) : 1;
  };
  if (const auto& gpus = resources.gpus)
    sum.gpus[gpus->type.empty() ? untyped_gpu : gpus->type] = gpus->count * count_of(gpus->per);
  if (resources.cpus_per_gpu)
    sum.cpus = std::max(sum.cpus, *resources.cpus_per_gpu * gpu_count(sum));
  if (const auto& memory = resources.memory) sum.memory_mib = memory->mib * count_of(memory->per);
  return sum;
}

std::string QueueEntry::nodes() const { return status.started_at ? job->site : ""; }

std::string QueueEntry::dependencies() const {
  if (!is_before_start(status.state) ||
      (status.state == JobState::pending && status.reason_code != ReasonCode::dependency))
    return "(null)";
  std::vector<std::string> items;
  items.reserve(job->conditions.dependencies.size() + 1);
  for (const Dependency& each : job->conditions.dependencies)
    items.push_back(spillway::to_string(each) + "(unfulfilled)");
  if (job->conditions.singleton) items.emplace_back("singleton(unfulfilled)");
  return items.empty() ? "(null)"
                       : fmt::to_string(fmt::join(items, job->conditions.any ? "?" : ","));
}

std::string QueueEntry::gres(Per per) const {
  const auto& gpus = job->resources.gpus;
  if (!gpus || gpus->per != per) return "N/A";
  return fmt::format("gres:gpu:{}{}{}", gpus->type, gpus->type.empty() ? "" : ":", gpus->count);
}

std::string QueueEntry::output() const {
  return path_of(
      *this, job->places.output.empty() ? default_log(job->array.has_value()) : job->places.output);
}

std::string QueueEntry::error() const {
  return job->places.error.empty() ? output() : path_of(*this, job->places.error);
}

std::string QueueEntry::input() const {
  return job->places.input.empty() ? "/dev/null" : path_of(*this, job->places.input);
}

std::string QueueEntry::comment() const {
  return job->labels.comment.empty() ? status.reason : job->labels.comment;
}

std::string QueueEntry::group() const {
  static const std::string own = [] {
    const struct group* found = getgrgid(getegid());  // NOLINT(concurrency-mt-unsafe): just here.
    return found != nullptr ? found->gr_name : std::to_string(getegid());
  }();
  return is_own ? own : job->tenant;
}

std::int64_t QueueEntry::task_count() const {
  return job->resources.tasks.value_or(size().nodes * job->resources.tasks_per_node.value_or(1));
}

std::string QueueEntry::memory(std::int64_t mib) const {
  if (!unit) return size_of(mib);
  const double count = std::ldexp(static_cast<double>(mib), 10 - 10 * static_cast<int>(*unit));
  return fmt::format("{:.{}f}{}", count, count == std::floor(count) ? 0 : 2,
                     std::string_view{"KMGTP"}.at(*unit));
}

std::string QueueEntry::tres(const Allocation& allocation) const {
  std::string text = fmt::format("cpu={}", allocation.cpus);
  if (!allocation.gpus.empty()) text += fmt::format(",gres/gpu={}", gpu_count(allocation));
  for (const auto& [type, count] : allocation.gpus) {
    if (type != untyped_gpu) text += fmt::format(",gres/gpu:{}={}", type, count);
  }
  return text + fmt::format(",mem={},node={}", memory(allocation.memory_mib), allocation.nodes);
}

}  // namespace spillway::cli::slurm_commands

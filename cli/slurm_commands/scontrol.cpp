#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

#include "cli/framework/wording.hpp"
#include "cli/slurm_commands/queue.hpp"
#include "cli/slurm_commands/times.hpp"
#include "core/base/text.hpp"

namespace spillway::cli::slurm_commands {
namespace {

constexpr auto flags = std::to_array<Flag>({{"all", 'a'},
                                            {"details", 'd'},
                                            {"oneliner", 'o'},
                                            {"quiet", 'Q'},
                                            {"clusters", 'M', Takes::value}});

Words lines_of(const QueueEntry& entry) {
  const ledger::Job& job = *entry.job;
  const Resources& asked = job.resources;
  const Allocation size = entry.size();
  const Memory memory = asked.memory.value_or(Memory{});

  const std::string array =
      job.array ? fmt::format(" ArrayJobId={} ArrayTaskId={}", job.id, entry.task_ids()) : "";
  return {
      fmt::format("JobId={}{} JobName={}", entry.is_range ? job.id : entry.id(), array, job.name),
      fmt::format("UserId={}({})", entry.user, geteuid()),
      fmt::format("JobState={} Reason={} Dependency={}", entry.queue_state().word, entry.reason(),
                  entry.dependencies()),
      fmt::format("BatchFlag=1 ExitCode={}", to_string(entry.script_exit_code())),
      fmt::format("RunTime={} TimeLimit={} TimeMin=N/A", format_duration(entry.elapsed()),
                  format_duration(entry.time_limit())),
      fmt::format("SubmitTime={}", local_time(job.posted_at, "")),
      fmt::format("StartTime={} EndTime={} Deadline=N/A", local_time(entry.start(), "Unknown"),
                  local_time(entry.end(), "Unknown")),
      fmt::format("Partition={}", job.partition),
      fmt::format("NodeList={}", entry.nodes()),
      fmt::format("NumNodes={} NumCPUs={} NumTasks={} CPUs/Task={}", size.nodes, size.cpus,
                  asked.tasks.value_or(size.nodes * asked.tasks_per_node.value_or(1)),
                  asked.cpus_per_task.value_or(1)),
      fmt::format("TRES={}", tres_of(size)),
      fmt::format("MinMemory{}={}", memory.per == Per::cpu ? "CPU" : "Node", size_of(memory.mib)),
      fmt::format("Features={}", or_null(asked.constraint)),
      fmt::format("WorkDir={}", or_null(job.places.folder)),
      fmt::format("Comment={}", or_null(entry.status.reason)),
      fmt::format("StdErr={}", entry.error()),
      fmt::format("StdIn={}", job.places.input.empty() ? "/dev/null" : job.places.input),
      fmt::format("StdOut={}", entry.output())};
}

int show_jobs(const std::vector<Selection>& selections, bool oneliner) {
  Queue queue;
  const auto entries =
      selections.empty() ? queue.listed({.only_open = true}) : queue.named(selections);
  if (entries.empty() && !selections.empty()) {
    std::fputs("slurm_load_jobs error: Invalid job id specified\n", stderr);
    return 1;
  }
  if (entries.empty()) print("No jobs in the system\n");
  for (const QueueEntry& entry : entries) {
    Words lines = lines_of(entry);
    for (std::string& line : lines) line = printable(line);
    print(
        fmt::format("{}{}", fmt::join(lines, oneliner ? " " : "\n   "), oneliner ? "\n" : "\n\n"));
  }
  return 0;
}

// Slurm lets a running job be held, which matters only to a requeue.
std::string hold_problem(Queue& queue, const Selection& selection, bool on_hold) {
  if (!selection.tasks.empty()) return "A hold is for a whole array, not for a task";
  const auto held =
      queue.ask([&](ledger::Client& client) { return client.set_hold(selection.id, on_hold); });
  if (held) return {};
  if (held.error().reason == Reason::not_found) return "Invalid job id specified";
  if (held.error().reason != Reason::conflict) throw Failure{held.error()};
  const auto job =
      must(queue.ask([&](ledger::Client& client) { return client.job(selection.id); }));
  return is_final(job.status.state) ? "Job has already finished" : "";
}

int set_holds(const std::vector<Selection>& selections, bool on_hold) {
  if (selections.empty()) throw Failure{Reason::invalid, "no job is named", "give its id"};
  Queue queue;
  int status = 0;
  for (const Selection& selection : selections) {
    const std::string problem = hold_problem(queue, selection, on_hold);
    if (problem.empty()) continue;
    std::fputs(fmt::format("{} for job {}\n", problem, selection.id).c_str(), stderr);
    status = 1;
  }
  return status;
}

}  // namespace

int scontrol(const Words& words) {
  const Arguments arguments = read_flags(words, {flags});
  Words rest;
  for (const std::string& word : arguments.unparsed) {
    for (const std::string_view part : split_at(word, '=')) rest.push_back(lower_case(part));
  }
  const auto take = [&](std::initializer_list<std::string_view> choices) {
    const bool found = !rest.empty() && std::ranges::count(choices, rest.front()) > 0;
    if (found) rest.erase(rest.begin());
    return found;
  };
  const auto take_job = [&] { return take({"job", "jobs", "jobid"}); };
  if (const bool holds = take({"hold", "uhold"}); holds || take({"release"})) {
    take_job();
    return set_holds(selections_in(rest), holds);
  }
  if (take({"show"}) && take_job())
    return show_jobs(selections_in(rest), arguments.has("oneliner"));
  throw Failure{
      Reason::not_offered, "on the market it can only `show job`, `hold` and `release`",
      "sinfo shows the partitions, and a job that must change is cancelled and submitted again"};
}

}  // namespace spillway::cli::slurm_commands

#include "cli/jobs/array_tasks.hpp"

#include <fmt/format.h>

#include <ranges>

#include "cli/framework/wording.hpp"
#include "cli/jobs/cells.hpp"
#include "cli/jobs/log_reader.hpp"
#include "ledger/input_limits.hpp"

namespace spillway::cli {
namespace {

using ledger::Task;
using std::chrono::steady_clock;

constexpr std::size_t task_rows_max = 50;  // A larger array is shown by outcome.
constexpr std::size_t line_bytes_max = 200;
constexpr Seconds log_patience{3};  // In all, for logs that are still on their way.

Table each_task(const std::vector<Task>& tasks) {
  Table table{{">TASK", "STATE", ">EXIT", ">COST", "REASON"}};
  for (const auto& [task, cost] : tasks) {
    table.add({std::to_string(task.task), cell(task.status.state), cell(task.status.exit_code),
               cell(cost), with_code(task.status.reason, task.status.reason_code)});
  }
  return table;
}

Table tasks_by_outcome(const std::vector<Task>& tasks) {
  std::map<std::pair<JobState, std::optional<std::int64_t>>,
           std::pair<std::vector<TaskIndex>, Money>>
      groups;
  for (const auto& [task, cost] : tasks) {
    auto& [indexes, sum] = groups[{task.status.state, task.status.exit_code}];
    indexes.push_back(task.task);
    sum += cost.value_or(Money{});
  }
  Table table{{">COUNT", "STATE", ">EXIT", ">COST", "TASKS"}};
  for (const auto& [outcome, group] : groups) {
    table.add({std::to_string(group.first.size()), cell(outcome.first), cell(outcome.second),
               to_string(group.second), format_indexes(group.first)});
  }
  return table;
}

std::string last_line_in(LogReader log, steady_clock::time_point deadline) {
  constexpr std::int64_t blank_lines_max = 10;
  log.skip_all();
  Pace pace;
  for (log.read({});
       !log.last().complete && !log.last().site_offline && steady_clock::now() < deadline;) {
    pace.wait();
    log.read(Seconds{1});
  }
  const std::string lines = log.last_lines(blank_lines_max).text;
  const std::string_view text = trimmed(lines);
  const std::string_view line = text.substr(text.find_last_of("\r\n") + 1);
  return shortened(line, line_bytes_max) + (line.size() > line_bytes_max ? "..." : "");
}

// Only the tenant may read it, and only for a time.
std::string last_line_of(ledger::Client& client, const ledger::Job& job, TaskIndex task,
                         steady_clock::time_point deadline) try {
  Retry once{{}, {}};
  const JobName name{job.id, task};
  const std::string error =
      job.places.error.empty() ? "" : last_line_in({client, once, name, Stream::err}, deadline);
  return error.empty() ? last_line_in({client, once, name, Stream::out}, deadline) : error;
} catch (const Failure&) {
  return {};
}

}  // namespace

// The last page is read first. Tasks start in order, so one that has ended meanwhile is then never
// counted as running beside the one that took its place.
std::vector<Task> tasks_of(ledger::Client& client, const ledger::Job& job) {
  if (!job.array) return {};
  const std::vector<TaskIndex> indexes = must(parse_indexes(job.array->indexes));
  constexpr auto page = static_cast<std::size_t>(limits::page_items);
  std::map<TaskIndex, Task> found;
  Retry retry = Retry::brief();  // NOLINT(misc-const-correctness): calling it changes it
  for (std::size_t pages = (indexes.size() + page - 1) / page; pages > 0; --pages) {
    const std::string after = pages == 1 ? "" : std::to_string(indexes[(pages - 1) * page - 1]);
    for (Task& task : must(retry([&] { return client.tasks(job.id, after); })).items)
      found.emplace(task.status.task, std::move(task));
  }
  if (found.size() != indexes.size())
    throw Failure{Reason::invalid, "the ledger has not listed every task", "try again"};
  std::vector<Task> tasks;
  tasks.reserve(found.size());
  for (Task& task : std::views::values(found)) tasks.push_back(std::move(task));
  return tasks;
}

std::string counts_of(const std::vector<Task>& tasks) {
  std::map<std::pair<int, std::string_view>, std::int64_t> counts;
  for (const Task& task : tasks) {
    const Status& status = task.status.status;
    const bool is_ending =
        status.state == JobState::running && status.reason_code == ReasonCode::awaiting_result;
    const int place = is_final(status.state) ? std::to_underlying(status.state)
                                             : 100 - std::to_underlying(status.state);
    ++counts[{place, is_ending ? "ending" : name_of(status.state)}];
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [outcome, count] : counts)
    parts.push_back(fmt::format("{} {}", count, outcome.second));
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string failed_tasks(ledger::Client& client, const ledger::Job& job,
                         const std::vector<Task>& tasks) {
  const auto deadline = steady_clock::now() + log_patience;
  Table table{{"TASK", "STATE", ">EXIT", "LAST LINE"}};
  std::size_t failed = 0;
  for (const auto& [task, cost] : tasks) {
    const Status& status = task.status;
    if (!is_one_of(status.state, JobState::failed, JobState::timeout, JobState::lost) ||
        ++failed > task_rows_max)
      continue;
    const std::string line = last_line_of(client, job, task.task, deadline);
    table.add({to_string(JobName{job.id, task.task}), cell(status.state), cell(status.exit_code),
               line.empty() ? "(" + status.reason + ")" : line});
  }
  if (failed <= task_rows_max) return failed == 0 ? "" : table.text();
  return fmt::format("{}And {} more, which the table at the end has.\n", table.text(),
                     failed - task_rows_max);
}

Table table_of(const std::vector<Task>& tasks) {
  return tasks.size() > task_rows_max ? tasks_by_outcome(tasks) : each_task(tasks);
}

}  // namespace spillway::cli

// spillway show
#include <fmt/core.h>

#include "cli/framework/paging.hpp"
#include "cli/framework/wording.hpp"
#include "cli/jobs/cells.hpp"
#include "cli/jobs/commands.hpp"
#include "cli/jobs/job_name.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;
using ledger::Job;
using ledger::Task;

constexpr std::size_t task_rows_max = 50;  // A larger array is shown by outcome.

struct JobWithTasks {
  Job job;
  std::vector<Task> tasks;
};
void describe(Json& json, JobWithTasks& shown) {
  describe(json, shown.job);
  json.sparse("tasks", shown.tasks);
}

// The facts of a job, or of one of its tasks.
Table facts_of(const Job& job, const std::string& id, const Status& status,
               std::optional<Money> cost) {
  Table facts;
  const auto add = [&](const char* label, const std::string& value) {
    if (!value.empty()) facts.add({label, value});
  };
  const bool ended = is_final(status.state);
  add("Job", id);
  add("Name", job.name);
  const char* wish = job.on_hold ? ", on hold" : "";
  if (job.cancel_requested) wish = ", being cancelled";
  add("State", cell(status.state) + (ended ? "" : wish));
  add("Reason", with_code(status.reason, status.reason_code));
  if (status.exit_code) add("Exit code", cell(status.exit_code));
  add("Tenant", job.tenant);
  add("Member", job.member);
  add("Workflow", job.parent.empty() ? "" : "of job " + job.parent);
  add("Project", job.project);
  add("Site", job.site);
  add("Partition", job.partition);
  add("Resources", as_options(job.resources, job.array));
  add("Conditions", as_options(job.conditions));
  if (status.slurm_job_id)
    add("Slurm job", std::to_string(std::to_underlying(*status.slurm_job_id)));
  if (status.expected_start) {
    add(status.started_at ? "Next start" : "Expected start", to_rfc3339(*status.expected_start));
  }
  if (status.started_at) add("Started", to_rfc3339(*status.started_at));
  if (status.ended_at) add("Ended", to_rfc3339(*status.ended_at));
  if (!job.status.started_at && !ended) add("Start by", to_rfc3339(job.expires_at));
  add(ended ? "Cost" : "Cost so far",
      with_currency(cost.value_or(Money{}), job.currency) +
          (status.state == JobState::running ? ", as of the site's last usage report" : ""));
  if (id != job.id) return facts;
  if (!ended) add("Held", with_currency(job.held, job.currency));
  add("Ceiling", with_currency(job.ceiling, job.currency));
  add("Request id", job.request_id);
  return facts;
}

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

void print_job(const JobWithTasks& shown) {
  const auto& [job, tasks] = shown;
  Table timeline{{"TIME", "STATE", "REASON"}};
  for (const ledger::Event& event : job.timeline) {
    timeline.add(
        {to_rfc3339(event.at), cell(event.state), with_code(event.reason, event.reason_code)});
  }
  print(facts_of(job, job.id, job.status, job.cost).text() + "\n" + timeline.text());
  if (tasks.empty()) return;
  print("\n" + (tasks.size() > task_rows_max ? tasks_by_outcome(tasks) : each_task(tasks)).text());
}

void print_children(ledger::Client& client, const Job& head) {
  std::map<JobState, std::pair<std::int64_t, Money>> groups;
  Money total = head.cost.value_or(Money{});
  for_each_item(
      [&](const std::string& after) { return client.search({.after = after, .parent = head.id}); },
      [&](const Job& child) {
        auto& [count, sum] = groups[child.status.state];
        ++count;
        sum += child.cost.value_or(Money{});
        total += child.cost.value_or(Money{});
      });
  Table table{{">ITS JOBS", "STATE", ">COST"}};
  for (const auto& [state, group] : groups)
    table.add({std::to_string(group.first), cell(state), to_string(group.second)});
  if (table.empty()) return;
  print(fmt::format("\n{}With them it has cost {}. `spillway jobs --parent {}` lists them.\n",
                    table.text(), with_currency(total, head.currency), head.id));
}

void show_task(const Job& job, const Task& task, bool json) {
  const std::string id = fmt::format("{}_{}", job.id, task.status.task);
  if (json) {
    print_json(NamedTask{id, task});
  } else {
    print(facts_of(job, id, task.status.status, task.cost).text());
  }
}

int show(const Arguments& arguments) {
  const JobName name = must(parse_job_name(arguments.get("ID")));
  auto client = connect(arguments);
  JobWithTasks shown{.job = must(client.job(name.id))};
  if (name.task) {
    show_task(shown.job, must(client.task(name.id, *name.task)), arguments.has("--json"));
    return 0;
  }
  if (shown.job.array) {
    for_each_item([&](const std::string& after) { return client.tasks(name.id, after); },
                  [&](Task& task) { shown.tasks.push_back(std::move(task)); });
  }
  if (arguments.has("--json")) {
    print_json(shown);
  } else {
    print_job(shown);
    if (shown.job.workflow) print_children(client, shown.job);
  }
  return 0;
}

}  // namespace

Command show_command() {
  return {.name = "show",
          .summary = "Show a job's state, cost, timeline and tasks",
          .parameters = with_connection({{word, "ID", "A job, or 12_7 for a task"}, json_flag()}),
          .example = "spillway show 12",
          .run = show};
}

}  // namespace spillway::cli

// spillway jobs, show, cancel and wait
#include <fmt/core.h>

#include "cli/groups.hpp"
#include "cli/job.hpp"
#include "cli/wording.hpp"
#include "core/text.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;
using ledger::Job;
using ledger::Task;

constexpr std::size_t task_rows_max = 50;  // A larger array is shown by outcome.
constexpr std::size_t cell_bytes_max = 60;

struct JobWithTasks {
  Job job;
  std::vector<Task> tasks;
};
void describe(Json& json, JobWithTasks& shown) {
  describe(json, shown.job);
  json.sparse("tasks", shown.tasks);
}

// Has the fields of a job that apply to a task.
struct NamedTask {
  std::string id;
  Task task;
};
void describe(Json& json, NamedTask& shown) {
  json.field("id", shown.id);
  describe(json, shown.task);
}

std::string cell(std::string_view text) {
  return text.size() > cell_bytes_max ? shortened(text, cell_bytes_max) + "..." : std::string{text};
}
std::string cell(JobState state) { return std::string{name_of(state)}; }
std::string cell(std::optional<Money> cost) { return cost ? to_string(*cost) : "-"; }
std::string cell(std::optional<std::int64_t> code) { return code ? std::to_string(*code) : "-"; }

int list_jobs(const Arguments& arguments) {
  auto client = connect(arguments);
  print_list(
      arguments, [&](const std::string& after) { return client.jobs(after); },
      Table{{">ID", "NAME", "TENANT", "SITE", "STATE", ">EXIT", ">COST", "POSTED", "REASON"}},
      [](Table& table, const Job& job) {
        table.add({job.id, cell(job.name), job.tenant, job.site, cell(job.status.state),
                   cell(job.status.exit_code), cell(job.cost), to_rfc3339(job.posted_at),
                   cell(job.status.reason)});
      },
      "No jobs yet. A tenant posts one with `spillway submit job.sh`.");
  return 0;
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
  add("State", cell(status.state) + (job.cancel_requested && !ended ? ", being cancelled" : ""));
  add("Reason", status.reason);
  if (status.exit_code) add("Exit code", cell(status.exit_code));
  add("Tenant", job.tenant);
  add("Project", job.project);
  add("Site", job.site);
  add("Partition", job.partition);
  add("Resources", as_options(job.resources, job.array));
  if (status.slurm_job_id)
    add("Slurm job", std::to_string(std::to_underlying(*status.slurm_job_id)));
  if (status.started_at) add("Started", to_rfc3339(*status.started_at));
  if (status.ended_at) add("Ended", to_rfc3339(*status.ended_at));
  if (!job.status.started_at && !ended) add("Start by", to_rfc3339(job.expires_at));
  add(ended ? "Cost" : "Cost so far", with_currency(cost.value_or(Money{}), job.currency));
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
               cell(cost), task.status.reason});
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
    timeline.add({to_rfc3339(event.at), cell(event.state), event.reason});
  }
  print(facts_of(job, job.id, job.status, job.cost).text() + "\n" + timeline.text());
  if (tasks.empty()) return;
  print("\n" + (tasks.size() > task_rows_max ? tasks_by_outcome(tasks) : each_task(tasks)).text());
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
    show_task(shown.job, find_task(client, shown.job, *name.task), arguments.has("--json"));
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
  }
  return 0;
}

std::string whole_job(const std::string& text) {
  const JobName name = must(parse_job_name(text));
  if (!name.task) return name.id;
  throw Failure{Reason::invalid,
                fmt::format("{} names one task, but this command takes a job", text),
                fmt::format("name the whole array as {}", name.id)};
}

int cancel(const Arguments& arguments) {
  std::vector<std::string> ids;
  for (const std::string& text : arguments.given.at("ID")) ids.push_back(whole_job(text));
  auto client = connect(arguments);
  Patience patience = Patience::brief();
  int status = 0;
  for (const std::string& id : ids) {
    const auto job = patience([&] { return client.cancel(id); });
    if (!job) {
      say(fmt::format("cannot cancel job {}: {}", id, to_string(job.error())));
      status = 1;
    } else if (job->status.state == JobState::cancelled) {
      print(fmt::format("Job {} is cancelled.\n", id));
    } else if (is_final(job->status.state)) {
      print(fmt::format("Job {} has already ended as {}.\n", id, name_of(job->status.state)));
    } else {
      print(fmt::format("Job {} is being cancelled.\n", id));
    }
  }
  return status;
}

int wait_for_job(const Arguments& arguments) {
  const std::string id = whole_job(arguments.get("ID"));
  auto client = connect(arguments);
  return await_job(client, id, arguments.has("--json"));
}

}  // namespace

Group job_group() {
  return {
      .commands = {
          {.name = "jobs",
           .summary = "List your jobs",
           .parameters = with_connection({json_flag()}),
           .example = "spillway jobs --json",
           .run = list_jobs},
          {.name = "show",
           .summary = "Show a job's state, cost, timeline and tasks",
           .parameters = with_connection({{word, "ID", "A job, or 12_7 for a task"}, json_flag()}),
           .example = "spillway show 12",
           .run = show},
          {.name = "cancel",
           .summary = "Cancel jobs; what they have used is still charged",
           .parameters = with_connection({{word_list, "ID", "The jobs"}}),
           .example = "spillway cancel 12 13",
           .run = cancel},
          {.name = "wait",
           .summary = "Wait for a job's end",
           .parameters = with_connection({{word, "ID", "The job"}, json_flag()}),
           .example = "spillway wait 12 && spillway logs 12",
           .run = wait_for_job,
           .details = "Exits 0 if the job completed; else with its exit code, or 1 if that is 0 "
                      "or unknown."}}};
}

}  // namespace spillway::cli

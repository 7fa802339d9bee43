// spillway jobs, show, cancel and wait
#include <fmt/core.h>

#include "cli/groups.hpp"
#include "cli/job.hpp"
#include "cli/wording.hpp"
#include "core/base/text.hpp"
#include "ledger/input_limits.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;
using ledger::Job;
using ledger::Task;

constexpr std::size_t task_rows_max = 50;  // A larger array is shown by outcome.
constexpr std::size_t cell_bytes_max = 60;
constexpr std::int64_t usual_jobs = 100;

struct JobWithTasks {
  Job job;
  std::vector<Task> tasks;
};
void describe(Json& json, JobWithTasks& shown) {
  describe(json, shown.job);
  json.sparse("tasks", shown.tasks);
}

std::string cell(std::string_view text) {
  return text.size() > cell_bytes_max ? shortened(text, cell_bytes_max) + "..." : std::string{text};
}
std::string cell(JobState state) { return std::string{name_of(state)}; }
std::string cell(std::optional<Money> cost) { return cost ? to_string(*cost) : "-"; }
std::string cell(std::optional<std::int64_t> code) { return code ? std::to_string(*code) : "-"; }

// A workflow's jobs stand under their head.
std::vector<Job> in_families(std::vector<Job> jobs) {
  const auto place_of = [](const Job& job) {
    return std::pair{parse_integer(job.parent.empty() ? job.id : job.parent),
                     parse_integer(job.id)};
  };
  std::ranges::sort(jobs, {}, place_of);
  return jobs;
}

// The newest, or all.
std::vector<Job> jobs_asked_for(ledger::Client& client, ledger::JobQuery query,
                                std::int64_t count_max) {
  std::vector<Job> jobs;
  query.newest_first = true;
  for_each_item(
      [&](const std::string& after) {
        query.after = after;
        query.limit = std::min(count_max - std::ssize(jobs), limits::page_items);
        auto page = client.search(query);
        if (page && std::ssize(jobs) + std::ssize(page->items) >= count_max) page->next.reset();
        return page;
      },
      [&](Job& job) { jobs.push_back(std::move(job)); });
  std::ranges::reverse(jobs);
  return jobs;
}

void print_jobs(std::vector<Job> jobs) {
  Table table{{">ID", "NAME", "TENANT", "SITE", "STATE", ">EXIT", ">COST", "POSTED", "REASON"}};
  for (const Job& job : in_families(std::move(jobs))) {
    table.add({job.id, (job.parent.empty() ? "" : "\\_ ") + cell(job.name),
               job.tenant + (job.member.empty() ? "" : "/" + job.member), job.site,
               cell(job.status.state), cell(job.status.exit_code), cell(job.cost),
               to_rfc3339(job.posted_at), cell(job.status.reason)});
  }
  print(table.text());
}

int list_jobs(const Arguments& arguments) {
  const bool json = arguments.has("--json");
  const bool all = arguments.has("--all") || (json && !arguments.has("--last"));
  const auto last = parse_integer(arguments.get("--last", std::to_string(usual_jobs)));
  if (last < 1) throw Failure{Reason::invalid, "--last takes a whole number from 1 up"};
  ledger::JobQuery query{.only_open = arguments.has("--open"), .parent = arguments.get("--parent")};
  auto client = connect(arguments);
  if (json && all) {
    print_list(
        arguments,
        [&](const std::string& after) {
          query.after = after;
          return client.search(query);
        },
        Table{}, [](Table&, const Job&) {}, "");
    return 0;
  }
  std::vector<Job> jobs =
      jobs_asked_for(client, query, all ? std::numeric_limits<std::int64_t>::max() : *last);
  const bool may_be_more = !all && !arguments.has("--last") && std::ssize(jobs) == last;
  if (json) {
    print_json(jobs);
  } else if (!jobs.empty()) {
    print_jobs(std::move(jobs));
  } else {
    print(query.only_open || !query.parent.empty()
              ? "No such jobs.\n"
              : "No jobs yet. A tenant posts one with `spillway submit job.sh`.\n");
  }
  if (may_be_more) say(fmt::format("these are the last {}; --all lists every job", *last));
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
  const char* wish = job.on_hold ? ", on hold" : "";
  if (job.cancel_requested) wish = ", being cancelled";
  add("State", cell(status.state) + (ended ? "" : wish));
  add("Reason", status.reason);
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

// `act` returns the line to print. One job's error does not stop the others.
template <class Act>
int for_each_job(const Arguments& arguments, std::string_view verb, Act act) {
  std::vector<JobName> names;
  for (const std::string& text : arguments.all("ID")) names.push_back(must(parse_job_name(text)));
  auto client = connect(arguments);
  Patience patience = Patience::brief();  // NOLINT(misc-const-correctness): calling it changes it.
  int status = 0;
  for (const JobName& name : names) {
    const Result<std::string> outcome = patience([&] { return act(client, name); });
    if (outcome) {
      print(fmt::format("Job {} {}.\n", to_string(name), *outcome));
    } else {
      say(fmt::format("cannot {} job {}: {}", verb, to_string(name), to_string(outcome.error())));
      status = 1;
    }
  }
  return status;
}

Result<JobState> ask_to_cancel(ledger::Client& client, const JobName& name) {
  if (name.task) {
    const auto task = client.cancel_task(name.id, *name.task);
    return task ? Result<JobState>{task->status.status.state} : fail(task.error());
  }
  const auto job = client.cancel(name.id);
  return job ? Result<JobState>{job->status.state} : fail(job.error());
}

int cancel(const Arguments& arguments) {
  return for_each_job(
      arguments, "cancel", [](ledger::Client& client, const JobName& name) -> Result<std::string> {
        const auto state = ask_to_cancel(client, name);
        if (!state) return fail(state.error());
        if (*state == JobState::cancelled) return "is cancelled";
        return is_final(*state) ? fmt::format("has already ended as {}", name_of(*state))
                                : "is being cancelled";
      });
}

template <bool on_hold>
int set_hold(const Arguments& arguments) {
  return for_each_job(
      arguments, on_hold ? "hold" : "release",
      [](ledger::Client& client, const JobName& name) -> Result<std::string> {
        if (name.task)
          return fail(Reason::invalid, "a hold is for a whole array", "name it as " + name.id);
        if (const auto job = client.set_hold(name.id, on_hold); !job) return fail(job.error());
        return on_hold ? "is being held; what starts before the site hears of it runs on"
                       : "is released";
      });
}

int wait_for_job(const Arguments& arguments) {
  const JobName name = must(parse_job_name(arguments.get("ID")));
  auto client = connect(arguments);
  return await_job(client, name, arguments.has("--json"));
}

}  // namespace

Group job_group() {
  return {
      .commands = {
          {.name = "jobs",
           .summary = "List your jobs",
           .parameters = with_connection(
               {{option, "--last", "Only so many of the newest (100; with --json, all)", "COUNT"},
                {flag, "--all", "Every job, however old"},
                {flag, "--open", "Only those that have not ended"},
                {option, "--parent", "Only those of this workflow", "ID"},
                json_flag()}),
           .example = "spillway jobs --json",
           .run = list_jobs},
          {.name = "show",
           .summary = "Show a job's state, cost, timeline and tasks",
           .parameters = with_connection({{word, "ID", "A job, or 12_7 for a task"}, json_flag()}),
           .example = "spillway show 12",
           .run = show},
          {.name = "cancel",
           .summary = "Cancel jobs; what they have used is still charged",
           .parameters = with_connection({{word_list, "ID", "The jobs, or 12_7 for a task"}}),
           .example = "spillway cancel 12 13_7",
           .run = cancel},
          {.name = "hold",
           .summary = "Keep jobs from starting, until they are released",
           .parameters = with_connection({{word_list, "ID", "The jobs"}}),
           .example = "spillway hold 12",
           .run = set_hold<true>},
          {.name = "release",
           .summary = "Let held jobs start",
           .parameters = with_connection({{word_list, "ID", "The jobs"}}),
           .example = "spillway release 12",
           .run = set_hold<false>},
          {.name = "wait",
           .summary = "Wait for a job's end",
           .parameters = with_connection({{word, "ID", "A job, or 12_7 for a task"}, json_flag()}),
           .example = "spillway wait 12 && spillway logs 12",
           .run = wait_for_job,
           .details = "Exits 0 if the job completed; else with its exit code, or 1 if that is 0 "
                      "or unknown."}}};
}

}  // namespace spillway::cli

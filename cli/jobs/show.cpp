// spillway show
#include <fmt/format.h>

#include <functional>

#include "cli/framework/paging.hpp"
#include "cli/framework/wording.hpp"
#include "cli/jobs/array_tasks.hpp"
#include "cli/jobs/cells.hpp"
#include "cli/jobs/commands.hpp"
#include "cli/jobs/posted_request.hpp"
#include "cli/jobs/use.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;
using ledger::Job;
using ledger::Task;

struct JobWithTasks {
  Job job;
  std::vector<Task> tasks;
};
void describe(Json& json, JobWithTasks& shown) {
  describe(json, shown.job);
  json.sparse("tasks", shown.tasks);
}

void add_fact(Table& facts, const char* label, const std::string& value) {
  if (!value.empty()) facts.add({label, value});
}

void add_use(Table& facts, ledger::Client& client, const Job& job, std::span<const Status> tasks) {
  const Use use = use_of(tasks);
  add_fact(facts, "CPU used", use.cpu);
  add_fact(facts, "Memory used", use.memory);
  add_fact(facts, "GPU used", use.gpu);
  if (!is_final(job.status.state) || (use.cpu.empty() && use.memory.empty())) return;
  for (const ledger::Offer& offer : all_offers(client)) {
    if (offer.offering.site == job.site)
      add_fact(facts, "To save", saving_of(job, tasks, offer.offering));
  }
}

// The facts of a job, or of one of its tasks.
Table facts_of(const Job& job, const std::string& id, const Status& status,
               std::optional<Money> cost) {
  Table facts;
  const auto add = std::bind_front(add_fact, std::ref(facts));
  const bool ended = is_final(status.state);
  add("Job", id);
  add("Name", job.name);
  const char* wish = job.on_hold ? ", on hold" : "";
  if (job.cancel_requested) wish = ", being cancelled";
  add("State", cell(status.state) + (ended ? "" : wish));
  add("Reason", with_code(status.reason, status.reason_code));
  if (!ended) add("Trouble", job.site_trouble);
  if (status.exit_code) add("Exit code", cell(status.exit_code));
  add("Tenant", job.tenant);
  add("Member", job.member);
  add("Workflow", job.parent.empty() ? "" : "of job " + job.parent);
  add("Rerun", job.rerun_of.empty() ? "" : "in the folder of job " + job.rerun_of);
  add("Project", job.project);
  add("Site", job.site);
  if (!job.next_sites.empty()) {
    add("Moves to",
        fmt::format("{}{}", fmt::join(job.next_sites, ", then "),
                    job.moves_at ? ", unless it starts by " + to_rfc3339(*job.moves_at) : ""));
  }
  add("Partition", job.partition);
  add("Resources", as_options(job.resources, job.array));
  if (const auto& last = job.amendment) {
    add("Amendment",
        fmt::format("{} is {}{}{}", last->number, name_of(last->outcome), last->refusal ? ": " : "",
                    with_code(last->refusal.text, last->refusal.code)));
  }
  add("Conditions", as_options(job.conditions));
  for (const auto& [image, digest] : job.status.images)
    add("Image", image.ends_with(digest) ? image : fmt::format("{}@{}", image, digest));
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
  add("Ceiling", with_currency(job.ceiling, job.currency) +
                     (job.max_cost == job.ceiling ? ", by --max-cost" : ""));
  add("Request id", job.request_id);
  return facts;
}

void print_job(ledger::Client& client, const JobWithTasks& shown) {
  const auto& [job, tasks] = shown;
  std::vector<Status> statuses;
  statuses.reserve(tasks.size());
  for (const Task& task : tasks) statuses.push_back(task.status.status);
  if (tasks.empty()) {
    statuses.push_back(job.status);
  } else {
    const std::string failed = failed_tasks(client, job, tasks);
    print(fmt::format("{} task(s): {}\n\n{}{}", tasks.size(), counts_of(tasks), failed,
                      failed.empty() ? "" : "\n"));
  }
  Table facts = facts_of(job, job.id, job.status, job.cost);
  add_use(facts, client, job, statuses);
  Table timeline{{"TIME", "STATE", "REASON"}};
  for (const ledger::Event& event : job.timeline) {
    timeline.add(
        {to_rfc3339(event.at), cell(event.state), with_code(event.reason, event.reason_code)});
  }
  print(facts.text() + "\n" + timeline.text());
  if (!tasks.empty()) print("\n" + table_of(tasks).text());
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

void show_task(ledger::Client& client, const Job& job, const Task& task, bool json) {
  const std::string id = fmt::format("{}_{}", job.id, task.status.task);
  if (json) {
    print_json(NamedTask{id, task});
  } else {
    Table facts = facts_of(job, id, task.status.status, task.cost);
    add_use(facts, client, job, {&task.status.status, 1});
    print(facts.text());
  }
}

int show(const Arguments& arguments) {
  const JobName name = must(parse_job_name(arguments.get("ID")));
  auto client = connect(arguments);
  JobWithTasks shown{.job = must(client.job(name.id))};
  if (arguments.has("--script")) {
    print_script(posted_request_of(client, shown.job), arguments.has("--json"));
    return 0;
  }
  if (name.task) {
    show_task(client, shown.job, must(client.task(name.id, *name.task)), arguments.has("--json"));
    return 0;
  }
  shown.tasks = tasks_of(client, shown.job);
  if (arguments.has("--json")) {
    print_json(shown);
  } else {
    print_job(client, shown);
    if (shown.job.workflow) print_children(client, shown.job);
  }
  return 0;
}

}  // namespace

Command show_command() {
  return {.name = "show",
          .summary = "Show a job's state, cost, use, timeline and tasks",
          .parameters = with_connection(
              {{word, "ID", "A job, or 12_7 for a task"},
               {flag, "--script", "Print its script, options and arguments as they were posted"},
               json_flag()}),
          .example = "spillway show 12",
          .run = show};
}

}  // namespace spillway::cli

// spillway resubmit
#include <fmt/core.h>

#include <algorithm>

#include "cli/jobs/array_tasks.hpp"
#include "cli/jobs/posted_request.hpp"
#include "cli/submit/commands.hpp"
#include "cli/submit/post.hpp"
#include "cli/submit/rerun_files.hpp"
#include "core/base/text.hpp"
#include "core/request/grant.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

std::vector<Parameter> parameters() {
  std::vector<Parameter> all = own_parameters();
  std::erase_if(all, [](const Parameter& each) {
    return std::ranges::count(
               words("--site", "--workload", "--workflow", "--move-after", "--entrypoint"),
               each.name) > 0;
  });
  all.insert(all.begin(), {flag, "--failed", "Only the tasks that did not complete"});
  return all;
}

void check_repeatable(const ledger::Job& job) {
  if (!is_final(job.status.state)) {
    throw Failure{Reason::conflict, fmt::format("job {} has not ended", job.id),
                  "wait for it, or cancel it first"};
  }
  if (!job.parent.empty()) {
    throw Failure{Reason::invalid, fmt::format("job {} is part of a workflow", job.id),
                  fmt::format("resubmit its head, job {}", job.parent)};
  }
}

void pick_tasks(JobSpec& spec, const JobName& name, bool only_failed, ledger::Client& client,
                const ledger::Job& job) {
  if (!only_failed && !name.task) return;
  std::vector<TaskIndex> picked;
  for (const auto& [task, cost] : tasks_of(client, job)) {
    const bool is_done = only_failed && task.status.state == JobState::completed;
    if (!is_done && name.task.value_or(task.task) == task.task) picked.push_back(task.task);
  }
  if (!spec.array && !name.task && job.status.state != JobState::completed) return;
  if (picked.empty()) {
    throw only_failed
        ? Failure{Reason::conflict, fmt::format("nothing of job {} has failed", to_string(name)),
                  "leave out --failed to run it again all the same"}
        : Failure{Reason::not_found, fmt::format("job {} has no task {}", job.id, *name.task),
                  "`spillway show` lists its tasks"};
  }
  if (spec.whole_array.empty()) spec.whole_array = spec.array.value().indexes;
  spec.array.value().indexes = format_indexes(picked);
}

void take_over_secrets(JobSpec& spec, const JobRequest& earlier, const ledger::Job& job) {
  for (const char* name : {head_key_variable, heads_site_variable}) spec.secrets.erase(name);
  for (const auto& secret : spec.secrets)
    spec.sealed_for.try_emplace(secret.first, earlier.request_id, job.request);
}

void apply_options(JobDraft& draft, const sbatch::CommandLine& line, const JobRequest& earlier) {
  const Arguments& options = draft.options;
  const std::string tasks = draft.job.spec.array.value_or(Array{}).indexes;
  draft.job = must(sbatch::change_job(std::move(draft.job), line, environment()));
  JobSpec& spec = draft.job.spec;
  if (spec.array && spec.array->indexes != tasks) {
    if (options.has("--failed"))
      throw Failure{Reason::invalid, "--failed and --array both say which tasks run", "give one"};
    spec.whole_array.clear();
  }
  spec.project = options.get("--project", spec.project);
  if (!draft.job.labels.qos.empty()) spec.priority_class.clear();
  if (spec.partition != earlier.spec.partition) draft.job.labels.partition.clear();
  if (draft.ceiling || options.has("--runs")) spec.max_cost.reset();
  if (spec.max_cost && !options.has("--max-cost"))
    draft.job.notices.push_back("it has a new --max-cost of the same " + to_string(*spec.max_cost));
  if (options.has("--budget") && !spec.workflow)
    throw Failure{Reason::invalid, "--budget is for a workflow's head", "leave it out"};
  if (spec.workflow) {
    draft.budget = options.has("--budget")
                       ? value_of("--budget", parse_money(options.get("--budget")))
                       : must(peek_grant(earlier.head_grant)).budget;
  }
}

void check_dependencies(const JobSpec& spec, const JobRequest& earlier, const ledger::Job& job) {
  if (job.status.reason_code != ReasonCode::dependency_failed || job.status.started_at ||
      spec.conditions.dependencies != earlier.spec.conditions.dependencies)
    return;
  throw Failure{Reason::conflict, fmt::format("job {} has a dependency that cannot be met", job.id),
                "give another with --dependency, or none with --dependency="};
}

int resubmit(const Arguments& arguments) {
  const auto [line, id] = read_options_around_id(arguments.unparsed, parameters(), "resubmit");
  if (line.help || line.version) {
    print(line.help ? arguments.help : version_line);
    return 0;
  }
  const JobName name = must(parse_job_name(id));
  JobDraft draft = start_draft(line);
  auto client = connect(draft.options);
  const ledger::Job job = must(draft.retry([&] { return client.job(name.id); }));
  Trust trust{draft.options, client};
  trust.check_job(name.id, job);
  check_repeatable(job);
  const PostedRequest posted = posted_request_of(client, job);
  check_signers(posted, job, must(draft.retry([&] { return client.whoami(); })), draft.options);

  draft.site = job.site;
  draft.job = {
      .spec = posted.request.spec, .labels = job.labels, .mail = posted.mail.value_or(MailWish{})};
  draft.job.labels.qos.clear();  // Only a new one picks another class.
  JobSpec& spec = draft.job.spec;
  spec.conditions.held = false;
  spec.conditions.begin.reset();
  pick_tasks(spec, name, draft.options.has("--failed"), client, job);
  RerunFiles files{job, draft, client, trust};
  files.take_over();
  take_over_secrets(spec, posted.request, job);
  apply_options(draft, line, posted.request);
  check_dependencies(spec, posted.request, job);
  finish_draft(draft);
  if (draft.job.labels.qos.empty() && !spec.priority_class.empty())
    draft.job.labels.qos = job.labels.qos;
  files.spare_results();
  return submit_draft(draft);
}

}  // namespace

Command resubmit_command() {
  auto all = parameters();
  all.insert(all.begin(), {word, "ID", "An ended job, or 12_7 for one of its tasks"});
  return {
      .name = "resubmit",
      .summary = "Post a job again, in its first run's folder, and print the new id",
      .parameters = all,
      .example = "spillway resubmit 12 --failed --mem=8G",
      .run = resubmit,
      .details =
          "spillway resubmit ID [--failed] [OPTIONS] [SBATCH OPTIONS]\n\n"
          "It needs no local copy of anything. The options that you give replace the job's own.",
      .parses_itself = true};
}

}  // namespace spillway::cli

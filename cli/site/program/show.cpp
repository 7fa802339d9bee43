// spillway site show
#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>

#include "cli/framework/output.hpp"
#include "cli/framework/wording.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/config_file.hpp"
#include "cli/site/program/journal_source.hpp"
#include "cli/site/program/market_jobs.hpp"
#include "core/base/text.hpp"
#include "daemon/state/job_table.hpp"

namespace spillway::cli {
namespace {

struct ShownRun {
  TaskIndex task = 0;
  SlurmJobId id{};
  std::string nodes;
  Timestamp start;
  std::int64_t seconds = 0;
  SlurmState state{};
};

struct ShownAttempt {
  std::int64_t number = 0;
  std::optional<SlurmJobId> slurm_job;
  Timestamp sent_at;
  std::vector<ShownRun> runs;
};

struct ShownJob {
  MarketJob job;
  JobSpec spec;
  std::string folder;
  std::vector<ShownAttempt> attempts;
  std::vector<AuditEntry> audit;
};

void describe(Json& json, ShownRun& run) {
  json.field("task", run.task);
  json.field("slurm_job_id", run.id);
  json.field("nodes", run.nodes);
  json.field("started_at", run.start);
  json.field("seconds", run.seconds);
  json.field("state", run.state);
}

void describe(Json& json, ShownAttempt& attempt) {
  json.field("number", attempt.number);
  json.field("slurm_job_id", attempt.slurm_job);
  json.field("sent_at", attempt.sent_at);
  json.field("runs", attempt.runs);
}

void describe(Json& json, ShownJob& shown) {
  const std::string& script = shown.spec.script.data;
  std::string text = is_utf8(script) ? script : printable(script);
  describe_fields(json, shown.job);
  json.field("resources", shown.spec.resources);
  json.field("folder", shown.folder);
  json.field("attempts", shown.attempts);
  json.field("audit", shown.audit);
  json.field("arguments", shown.spec.arguments);
  json.field("script", text);
}

std::vector<ShownAttempt> attempts_of(const Job& job, std::optional<TaskIndex> only) {
  std::vector<ShownAttempt> attempts;
  for (const Attempt& attempt : job.attempts()) {
    ShownAttempt& shown =
        attempts.emplace_back(attempt.number, attempt.slurm_job(), attempt.sent_at);
    for (const auto& [index, task] : job.tasks()) {
      for (const Run& run : task.runs()) {
        if (only.value_or(index) == index && run.token() == attempt.token && run.start())
          shown.runs.push_back(
              {index, run.id(), run.nodes(), *run.start(), run.seconds(), run.state()});
      }
    }
  }
  return attempts;
}

void print_facts(const ShownJob& shown) {
  const JobRow& row = shown.job.row;
  const Status& status = shown.job.progress.reported;
  Table facts;
  const auto add = [&](const char* label, const std::string& value) {
    if (!value.empty()) facts.add({label, value});
  };
  add("Job", row.id);
  add("Name", row.name);
  add("Tenant", row.tenant);
  add("User", row.user);
  add("State", std::string{name_of(status.state)});
  add("Reason", with_code(status.reason, status.reason_code));
  add("Earned", with_currency(shown.job.earned, shown.job.currency));
  add("Partition", row.partition);
  add("Resources", as_options(shown.spec.resources, shown.spec.array));
  for (const std::string& image : images_of(shown.spec)) add("Image", image);
  for (const std::string& argument : shown.spec.arguments) add("Argument", in_quotes(argument));
  add("Folder", shown.folder);
  for (const ShownAttempt& attempt : shown.attempts) {
    add("Attempt",
        fmt::format("{}, sent at {}: {}", attempt.number, to_rfc3339(attempt.sent_at),
                    attempt.slurm_job
                        ? fmt::format("Slurm job {}", std::to_underlying(*attempt.slurm_job))
                        : "no answer"));
    for (const ShownRun& run : attempt.runs) {
      add("Run", fmt::format("{}Slurm job {} on {} from {}: {}",
                             shown.spec.array ? fmt::format("task {}, ", run.task) : "",
                             std::to_underlying(run.id), run.nodes, to_rfc3339(run.start),
                             name_of(run.state)));
    }
  }
  for (const AuditEntry& entry : shown.audit) add("Audit", line_of(entry));
  print(facts.text());
}

}  // namespace

int show_job(const Arguments& arguments) {
  const Config config = must(load_config(config_path(arguments)));
  Journal journal = journal_of(arguments);
  const auto named = named_job(journal, arguments);
  const JobRow& row = named.first.row;
  const ShownJob shown = must(journal.read([&]() -> Result<ShownJob> {
    auto stored = journal.job(row.digest);
    if (!stored) return fail(Reason::not_found, "the job has just left the journal");
    const std::string folder =
        fmt::format("{}/{}/jobs/{}", config.site.workspace_dir, row.tenant, folder_of(row).name);
    return ShownJob{named.first, read_request(journal, row.digest).spec,
                    row.user.empty() ? "" : folder,
                    attempts_of(read_job(journal, std::move(*stored)), named.second),
                    journal.audit_of(row.tenant, row.id)};
  }));
  if (arguments.has("--json")) {
    print_json(shown);
    return 0;
  }
  print_facts(shown);
  const std::string& script = shown.spec.script.data;
  // A carriage return would let one part of a line hide another.
  const std::string shown_script =
      TerminalFilter{}.add(boost::replace_all_copy(script, "\r", "\\r"));
  print(script.empty() ? "\nThe journal does not have its script.\n"
                       : "\n" + shown_script + (script.ends_with('\n') ? "" : "\n"));
  return 0;
}

}  // namespace spillway::cli

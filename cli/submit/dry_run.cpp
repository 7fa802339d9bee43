// spillway submit --dry-run
#include <fmt/core.h>

#include "cli/framework/paging.hpp"
#include "cli/framework/wording.hpp"
#include "cli/submit/job_draft.hpp"
#include "core/base/byte_sizes.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

struct DryRun {
  SiteChoice choice;
  std::vector<std::string> notices;
};
void describe(Json& json, DryRun& run) {
  json.field("site", run.choice.site);
  json.field("spec", run.choice.quote.spec);
  json.field("largest_allocation", run.choice.quote.largest);
  json.field("prices", run.choice.quote.prices);
  json.field("preemptible", run.choice.quote.preemptible);
  json.field("ceiling", run.choice.quote.ceiling);
  json.field("currency", run.choice.currency);
  json.field("notices", run.notices);
}

void print_quote(const SiteChoice& choice, std::optional<Money> budget) {
  const Quote& quote = choice.quote;
  const JobSpec& spec = quote.spec;
  Table facts;
  const auto add = [&](const char* label, const std::string& value) {
    if (!value.empty()) facts.add({label, value});
  };
  add("Name", spec.name);
  add("Project", spec.project);
  add("Site", choice.site);
  add("Partition", spec.partition + (quote.preemptible ? " (preemptible)" : ""));
  add("Resources", as_options(spec.resources, spec.array));
  for (const std::string& image : images_of(spec)) add("Image", image);
  for (const std::string& argument : spec.arguments) add("Argument", in_quotes(argument));
  for (const auto& variable : spec.environment) add("Variable", variable.first);
  for (const auto& secret : spec.secrets) add("Secret", secret.first);
  if (spec.inputs)
    add("Files", fmt::format("{}, of {}", spec.inputs->files, format_bytes(spec.inputs->bytes)));
  add("Conditions", as_options(spec.conditions));
  add("Starts in", spec.site_folder + spec.folder);
  add("Input", spec.input);
  add("Output", spec.output);
  add("Error", spec.error);
  if (spec.requeue) add("Requeue", "yes");
  if (const auto& signal = spec.signal) {
    add("Signal", fmt::format("{}{}@{}", signal->batch_only ? "B:" : "", signal->number,
                              signal->seconds_before));
  }
  add("Largest allocation",
      fmt::format("{} node(s), {} CPU(s), {} of memory, {} GPU(s){}", quote.largest.nodes,
                  quote.largest.cpus, size_of(quote.largest.memory_mib), gpu_count(quote.largest),
                  spec.array ? fmt::format(", for each of {} tasks", tasks_of(spec).size()) : ""));
  add("Prices an hour",
      fmt::format("CPU {}, GiB {}{}{}", short_price(quote.prices.cpu_hour),
                  short_price(quote.prices.memory_gib_hour),
                  quote.prices.gpu_hour.empty() ? "" : ", ", gpu_prices(quote.prices)));
  add("Highest cost", with_currency(quote.ceiling, choice.currency));
  if (budget) add("Its jobs' budget", with_currency(*budget, choice.currency));
  print(facts.text() + "Nothing was posted.\n");
}

void dry_run(JobDraft& draft) {
  const auto caller = party_if_known(draft.options);
  const bool needs_key =
      (caller && caller->delegation) || !draft.job.spec.conditions.dependencies.empty();
  auto client = connect(draft.options, needs_key ? Caller::known : Caller::anyone);
  bind_to_site(draft, client, caller);
  DryRun run{choose(draft, all_offers(client)), draft.job.notices};
  if (!draft.options.has("--json")) {
    print_quote(run.choice, draft.budget);
    return;
  }
  for (const std::string& notice : run.choice.quote.notices) run.notices.push_back(notice);
  print_json(run);
}

}  // namespace

bool ends_in_dry_run(JobDraft& draft) {
  draft.tell(draft.job.notices);
  if (!draft.options.has("--dry-run") && !draft.job.test_only) return false;
  hash_files(draft);
  dry_run(draft);
  return true;
}

}  // namespace spillway::cli

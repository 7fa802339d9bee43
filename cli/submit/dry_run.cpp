// spillway submit --dry-run
#include <fmt/core.h>

#include "cli/framework/paging.hpp"
#include "cli/framework/wording.hpp"
#include "cli/submit/route.hpp"
#include "core/base/byte_sizes.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

struct Weighed {
  const Candidate* candidate = nullptr;
};
void describe(Json& json, Weighed& weighed) {
  Candidate each = *weighed.candidate;
  auto ceiling = each.quote ? std::optional{each.quote->ceiling} : std::nullopt;
  auto wait = wait_at(each) == "-" ? std::nullopt : std::optional{each.wait};
  json.field("site", each.site);
  json.field("ceiling", ceiling);
  json.field("wait_seconds", wait);
  json.sparse("why_not", each.why_not);
}

struct DryRun {
  Route route;
  std::vector<std::string> notices;
};
void describe(Json& json, DryRun& run) {
  Candidate& choice = run.route.candidates.front();
  std::vector<Weighed> candidates;
  std::vector<std::string> next_sites;
  for (const Candidate& each : run.route.candidates) {
    if (!candidates.empty() && candidates.size() < run.route.stops) next_sites.push_back(each.site);
    candidates.push_back({&each});
  }
  json.field("site", choice.site);
  json.field("spec", choice.quote->spec);
  json.field("largest_allocation", choice.quote->largest);
  json.field("prices", choice.quote->prices);
  json.field("preemptible", choice.quote->preemptible);
  json.field("ceiling", run.route.ceiling);
  json.field("currency", choice.currency);
  json.field("candidates", candidates);
  json.sparse("next_sites", next_sites);
  json.field("notices", run.notices);
}

std::string candidates_of(const Route& route) {
  if (route.candidates.size() == 1) return {};
  Table table{{"SITE", ">ONE RUN", "WAIT", "VERDICT"}};
  for (const Candidate& each : route.candidates) {
    table.add({each.site, each.quote ? to_string(each.quote->task_ceiling) : "-", wait_at(each),
               each.why_not.empty() ? "chosen" : each.why_not});
  }
  return "\n" + table.text() + "\n";
}

void print_quote(const Route& route, std::optional<Money> budget) {
  const Candidate& choice = route.first();
  const Quote& quote = *choice.quote;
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
  if (spec.rerun_of) add("Folder", "that of job " + spec.rerun_of->job);
  add("Conditions", as_options(spec.conditions));
  add("Starts in", spec.site_folder + spec.folder);
  add("Input", spec.input);
  add("Output", spec.output);
  add("Error", spec.error);
  if (spec.requeue) add("Requeue", "yes");
  if (spec.runs) add("Runs", fmt::format("up to {}", *spec.runs));
  add("Signal", as_option(spec.signal));
  add("Largest allocation",
      fmt::format("{} node(s), {} CPU(s), {} of memory, {} GPU(s){}", quote.largest.nodes,
                  quote.largest.cpus, size_of(quote.largest.memory_mib), gpu_count(quote.largest),
                  spec.array ? fmt::format(", for each of {} tasks", tasks_of(spec).size()) : ""));
  add("Prices an hour",
      fmt::format("CPU {}, GiB {}{}{}", short_price(quote.prices.cpu_hour),
                  short_price(quote.prices.memory_gib_hour),
                  quote.prices.gpu_hour.empty() ? "" : ", ", gpu_prices(quote.prices)));
  add("Highest cost", with_currency(route.ceiling, choice.currency));
  if (spec.max_cost && spec.array)
    add("For one task", with_currency(quote.task_ceiling, choice.currency));
  if (choice.wait > Seconds{} && route.candidates.size() == 1) add("Wait", wait_at(choice));
  if (budget) add("Its jobs' budget", with_currency(*budget, choice.currency));
  print(facts.text() + candidates_of(route) + "Nothing was posted.\n");
}

void dry_run(JobDraft& draft) {
  const auto caller = party_if_known(draft.options);
  const bool needs_key = caller || !draft.job.spec.conditions.dependencies.empty();
  auto client = connect(draft.options, needs_key ? Caller::known : Caller::anyone);
  DryRun run{plan_route(draft, client, caller, all_offers(client)), draft.job.notices};
  if (!draft.job.mail.events.empty()) mail_wish_of(draft, client, must(client.info()));
  if (!draft.options.has("--json")) {
    print_quote(run.route, draft.budget);
    return;
  }
  for (const std::string& notice : run.route.first().quote->notices) run.notices.push_back(notice);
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

// spillway usage reconcile
#include "cli/finance/reconcile.hpp"

#include <fmt/format.h>

#include "cli/finance/commands.hpp"
#include "cli/finance/source.hpp"
#include "cli/framework/paging.hpp"

namespace spillway::cli {
namespace {

int reconcile(const Arguments& arguments) {
  if (arguments.has("--config")) return run_in_site_program(arguments);
  Reconciler reconciler{Selection::of(arguments)};
  auto client = connect(arguments);
  for_each_record(client, reconciler.everything(),
                  [&](const std::string&, const UsageRecord& record) { reconciler.take(record); });
  reconciler.compare_books(client);
  return print_reconciliation(arguments, reconciler.found);
}

}  // namespace

void describe(Json& json, Reconciliation& found) {
  json.field("records", found.records);
  json.field("jobs", found.jobs);
  json.field("runs", found.runs);
  json.field("differences", found.differences);
}

void Reconciler::take(const UsageRecord& record) {
  const bool selected = selection_.holds(record);
  found.records += selected ? 1 : 0;
  Charges& job = jobs_[record.request];
  job = {record.job, bounded(job.amount + record.amount), job.selected || selected};
}

void Reconciler::compare_books(ledger::Client& client) {
  const ledger::UsageQuery& query = selection_.query;
  for_each_item(
      [&](const std::string& after) { return client.jobs(after); },
      [&](const ledger::Job& job) {
        const auto own = jobs_.extract(job.request);
        const bool wanted = own ? own.mapped().selected
                                : selection_.periods.holds(period_at(job.posted_at)) &&
                                      (query.site.empty() || job.site == query.site) &&
                                      (query.tenant.empty() || job.tenant == query.tenant);
        if (!wanted || !is_final(job.status.state)) return;
        ++found.jobs;
        const Money charged = own ? own.mapped().amount : Money{};
        if (job.cost != charged)
          differ(job.id, fmt::format("{} is signed, but the books settled {}", to_string(charged),
                                     to_string(job.cost.value_or(Money{}))));
      });
  for (const auto& [request, job] : jobs_) {
    if (job.selected)
      differ(job.id, fmt::format("{} is signed for a job that the books do not have",
                                 to_string(job.amount)));
  }
}

int print_reconciliation(const Arguments& arguments, const Reconciliation& found) {
  if (arguments.has("--json")) {
    print_json(found);
  } else {
    Table table{{"AGAINST", "JOB", "DIFFERENCE"}};
    for (const finance::Difference& each : found.differences)
      table.add({each.against, each.job, each.what});
    print(fmt::format(
        "{}{} difference(s) in {} record(s), compared with {} ended job(s) in the books{}.\n",
        table.empty() ? "" : table.text() + "\n", found.differences.size(), found.records,
        found.jobs,
        found.runs ? fmt::format(" and {} run(s) in Slurm's accounting", *found.runs) : ""));
    if (!found.runs) {
      print(arguments.has("--config")
                ? "Nothing was compared with Slurm: this cluster keeps no accounting in slurmdbd.\n"
                : "Nothing was compared with Slurm: for that, give --config on the site's "
                  "machine.\n");
    }
  }
  return found.differences.empty() ? 0 : 1;
}

Command reconcile_command() {
  return {
      .name = "reconcile",
      .summary =
          "Hold the records against the books and Slurm's accounting; exits 1 on a difference",
      .parameters = with_selection({json_flag()}),
      .example =
          "sudo spillway usage reconcile --period 2026-03 --config /etc/spillway/spillwayd.toml",
      .run = reconcile,
      .details =
          "Slurm is asked only with --config, on the site's machine. What has only just ended can "
          "differ for a moment."};
}

}  // namespace spillway::cli

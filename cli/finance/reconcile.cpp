// spillway usage reconcile
#include "finance/reconcile.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "chain/customer.hpp"
#include "chain/provider/settings.hpp"
#include "cli/finance/finance.hpp"
#include "cli/finance/source.hpp"
#include "cli/site/site.hpp"
#include "daemon/admin/command.hpp"
#include "daemon/process/settings.hpp"
#include "daemon/state/live_config.hpp"

namespace spillway::cli {
namespace {

using finance::Difference;

struct Reconciliation {
  std::int64_t records = 0;
  std::int64_t jobs = 0;
  std::optional<std::int64_t> runs;  // Unset if Slurm was not asked.
  std::vector<Difference> differences;
};

void describe(Json& json, Reconciliation& found) {
  json.field("records", found.records);
  json.field("jobs", found.jobs);
  json.field("runs", found.runs);
  json.field("differences", found.differences);
}

class Reconciler {
 public:
  explicit Reconciler(Selection selection) : selection_(std::move(selection)) {}

  // Of every month, since a job's cost has no period.
  [[nodiscard]] Selection everything() const {
    return {{selection_.query.site, selection_.query.tenant}};
  }

  void take(const std::string& compact, const UsageRecord& record) {
    const bool selected = selection_.holds(record);
    found.records += selected ? 1 : 0;
    Charges& job = jobs_[record.request];
    job = {record.job, bounded(job.amount + record.amount), job.selected || selected};
    runs_.add(record, selected);
    if (selected) hashes_[record.seq] = {record.job, sha256_hex(compact)};
  }

  void compare_copies(ledger::Client& client) {
    for_each_record(client, selection_, [&](const std::string& compact, const UsageRecord& record) {
      const auto own = hashes_.extract(record.seq);
      if (!own)
        return differ(record.job,
                      fmt::format("the ledger has record {}, which the journal lacks", record.seq));
      if (own.mapped().second != sha256_hex(compact))
        differ(record.job, fmt::format("the ledger's record {} is not the journal's", record.seq));
    });
    for (const auto& [seq, own] : hashes_)
      differ(own.first, fmt::format("the ledger lacks record {}", seq));
  }

  void compare_books(ledger::Client& client) {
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

  // Slurm's accounting also has the runs that were sold on the other market.
  void take_foreign(const std::string&, const UsageRecord& record) { runs_.add(record, false); }

  void compare_chain(const Config::Chain& table) {
    std::map<std::int64_t, Charges> by_number;
    for (const auto& [request, job] : jobs_) {
      Charges& sum = by_number[chain::number_of(chain::Series::job, job.id).value_or(0)];
      sum = {job.id, bounded(sum.amount + job.amount), sum.selected || job.selected};
    }
    const SystemClock clock;
    chain::Nodes nodes{{table.id, table.rpc, table.ca_file}, clock};
    for (const auto& [number, job] : by_number) {
      if (!job.selected) continue;
      std::optional<chain::Purchase> seen;
      must(nodes.visit(
          [&](const chain::View& view) { seen = purchase_of(view, number, table.denom); }));
      if (!is_final(seen->posting.head.state)) continue;
      ++found.jobs;
      if (const std::int64_t owed = chain::in_coins(job.amount, table.rate); owed != seen->paid) {
        found.differences.push_back(
            {chain_market, job.id,
             fmt::format("{0} is signed, which is {1}{3}, but the chain has paid {2}{3}",
                         to_string(job.amount), owed, seen->paid, table.denom)});
      }
    }
  }

  void compare_slurm(const Launcher& launcher, std::vector<std::string> users) {
    Loop loop;
    const auto scheduler = make_slurm_scheduler(loop, launcher);
    const Timestamp from = start_of_period(selection_.periods.first).value_or(Timestamp{});
    const AccountingQuery query{std::move(users), std::min(from, runs_.earliest().value_or(from))};
    const auto view = must(await<AccountingView>(
        loop, [&](const auto& reply) { scheduler->read_accounting(query, reply); }));
    if (!view.caught_up) say("slurmdbd may not have the latest runs yet");
    found.runs = runs_.count();
    std::ranges::move(runs_.against(view.jobs, selection_.periods),
                      std::back_inserter(found.differences));
  }

  Reconciliation found;

 private:
  struct Charges {
    std::string id;
    Money amount;
    bool selected = false;
  };

  void differ(const std::string& job, std::string what) {
    found.differences.push_back({"ledger", job, std::move(what)});
  }

  Selection selection_;
  std::map<Digest, Charges> jobs_;
  std::map<std::int64_t, std::pair<std::string, std::string>> hashes_;  // With its job, by seq.
  finance::SignedRuns runs_;
};

std::vector<std::string> users_of(const Arguments& arguments, const Config& config,
                                  const SlurmSettings& slurm, Journal& journal) {
  if (!arguments.has("--tenant")) return slurm.users;
  const std::string tenant = arguments.get("--tenant");
  if (config.tenants.contains(tenant)) return {config.tenants.at(tenant).user};
  const Controls controls =
      must(journal.read([&] { return from_json<Controls>(journal.controls()); }));
  if (controls.leases.contains(tenant)) return {controls.leases.at(tenant).user};
  throw Failure{Reason::not_found, "the site serves no tenant " + tenant};
}

// What a tenant's key cannot see would be listed as missing from the ledger.
void check_sight(const Arguments& arguments, const Config& config, ledger::Client& client) {
  const ledger::Party self = must(client.whoami());
  const bool own_books = self.role == ledger::Role::site || self.role == ledger::Role::tenant;
  const std::string reads = own_books ? self.name : self.reads;
  if (reads.empty() || reads == config.site.name || reads == arguments.get("--tenant")) return;
  throw Failure{Reason::forbidden,
                fmt::format("this key reads only the books of {}, but the journal has all of {}",
                            reads, config.site.name),
                "leave out --key to use the site's own"};
}

void reconcile_at_site(const Arguments& arguments, Reconciler& reconciler) {
  const Config config = must(load_config(config_path(arguments)));
  const SlurmSettings slurm = slurm_settings(config, must(Origin::of(config_path(arguments))));
  const auto launcher = must(Launcher::start({slurm_role(slurm)}));
  Journal journal = journal_of(arguments);
  const std::string market = market_of(arguments);
  for_each_record(journal, market, reconciler.everything(),
                  std::bind_front(&Reconciler::take, &reconciler));
  for_each_record(journal, market == chain_market ? ledger_market : chain_market,
                  reconciler.everything(), std::bind_front(&Reconciler::take_foreign, &reconciler));
  if (market == chain_market ? !config.chain : config.ledger.url.empty())
    throw Failure{Reason::invalid, fmt::format("the config has no table [{}] to ask", market)};
  if (market == chain_market) {
    reconciler.compare_chain(*config.chain);
  } else {
    ledger::Client client{
        {arguments.get("--ledger", config.ledger.url),
         arguments.get("--ca-file", config.ledger.ca_file)},
        arguments.has("--key") ? caller_key(arguments) : must(read_site_key(config))};
    check_sight(arguments, config, client);
    reconciler.compare_copies(client);
    reconciler.compare_books(client);
  }
  if (must(examine_slurm(*launcher)).has_accounting)
    reconciler.compare_slurm(*launcher, users_of(arguments, config, slurm, journal));
}

int reconcile(const Arguments& arguments) {
  Reconciler reconciler{Selection::of(arguments)};
  if (arguments.has("--config")) {
    reconcile_at_site(arguments, reconciler);
  } else {
    auto client = connect(arguments);
    for_each_record(client, reconciler.everything(),
                    std::bind_front(&Reconciler::take, &reconciler));
    reconciler.compare_books(client);
  }
  const Reconciliation& found = reconciler.found;
  if (arguments.has("--json")) {
    print_json(found);
  } else {
    Table table{{"AGAINST", "JOB", "DIFFERENCE"}};
    for (const Difference& each : found.differences) table.add({each.against, each.job, each.what});
    print(fmt::format(
        "{}{} difference(s) in {} record(s), held against {} ended job(s) in the books{}.\n",
        table.empty() ? "" : table.text() + "\n", found.differences.size(), found.records,
        found.jobs,
        found.runs ? fmt::format(" and {} run(s) in Slurm's accounting", *found.runs) : ""));
    if (!found.runs) {
      print(
          arguments.has("--config")
              ? "Nothing was held against Slurm: this cluster keeps no accounting in slurmdbd.\n"
              : "Nothing was held against Slurm: for that, give --config on the site's machine.\n");
    }
  }
  return found.differences.empty() ? 0 : 1;
}

}  // namespace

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

// spillway usage reconcile --config: holds the journal against the market and Slurm's accounting.
#include <fmt/format.h>

#include <algorithm>

#include "chain/customer.hpp"
#include "chain/provider/settings.hpp"
#include "cli/finance/reconcile.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/config_file.hpp"
#include "cli/site/program/journal_source.hpp"
#include "daemon/admin/command.hpp"
#include "daemon/process/settings.hpp"
#include "daemon/state/live_config.hpp"

namespace spillway::cli {
namespace {

class SiteReconciler : public Reconciler {
 public:
  using Reconciler::Reconciler;

  void take_own(const std::string& compact, const UsageRecord& record) {
    take(record);
    const bool selected = selection_.holds(record);
    runs_.add(record, selected);
    if (selected) hashes_[record.seq] = {record.job, sha256_hex(compact)};
  }

  // Slurm's accounting also has the runs that were sold on the other market.
  void take_foreign(const std::string&, const UsageRecord& record) { runs_.add(record, false); }

  void compare_copies(ledger::Client& client);
  void compare_chain(const Config::Chain& table);
  void compare_slurm(const Launcher& launcher, std::vector<std::string> users);

 private:
  std::map<std::int64_t, std::pair<std::string, std::string>> hashes_;  // With its job, by seq.
  finance::SignedRuns runs_;
};

void SiteReconciler::compare_copies(ledger::Client& client) {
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

void SiteReconciler::compare_chain(const Config::Chain& table) {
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

void SiteReconciler::compare_slurm(const Launcher& launcher, std::vector<std::string> users) {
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

std::vector<std::string> users_of(const Arguments& arguments, const Config& config,
                                  const SlurmSettings& slurm, const Controls& controls) {
  if (!arguments.has("--tenant")) return slurm.users;
  const std::string tenant = arguments.get("--tenant");
  if (config.tenants.contains(tenant)) return {config.tenants.at(tenant).user};
  if (controls.leases.contains(tenant)) return {controls.leases.at(tenant).user};
  if (controls.removals.contains(tenant)) return {controls.removals.at(tenant).user};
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

}  // namespace

int reconcile_at_site(const Arguments& arguments) {
  SiteReconciler reconciler{JournalSource{arguments}.selection()};
  const Config config = must(load_config(config_path(arguments)));
  // The journal must not be open when the launcher forks.
  const Controls controls = [&] {
    Journal journal = journal_of(arguments);
    return must(journal.read([&] { return from_json<Controls>(journal.controls()); }));
  }();
  SlurmSettings slurm = slurm_settings(config, must(Origin::of(config_path(arguments))));
  for (const auto& [tenant, removal] : controls.removals) {
    if (!removal.user.empty() && std::ranges::count(slurm.users, removal.user) == 0)
      slurm.users.push_back(removal.user);
  }
  const auto launcher = must(Launcher::start({slurm_role(slurm)}));
  Journal journal = journal_of(arguments);
  const std::string market = market_of(arguments);
  for_each_record(journal, market, reconciler.everything(),
                  std::bind_front(&SiteReconciler::take_own, &reconciler));
  for_each_record(journal, market == chain_market ? ledger_market : chain_market,
                  reconciler.everything(),
                  std::bind_front(&SiteReconciler::take_foreign, &reconciler));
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
    reconciler.compare_slurm(*launcher, users_of(arguments, config, slurm, controls));
  return print_reconciliation(arguments, reconciler.found);
}

}  // namespace spillway::cli

#include "cli/slurm_commands/offers.hpp"

#include <algorithm>
#include <set>

#include "core/request/quote.hpp"

namespace spillway::cli::slurm_commands {
namespace {

void keep_partitions(Offering& offering, const Words& names) {
  std::set<std::string> kept;
  for (const std::string& name : names) {
    for (const Partition* each : partitions_named(name, offering)) kept.insert(each->name);
  }
  std::erase_if(offering.partitions,
                [&](const Partition& each) { return !kept.contains(each.name); });
}

}  // namespace

bool names_whole_market(const Arguments& arguments, Queue& queue) {
  return std::ranges::any_of(list_of(arguments, "clusters"), [&](const std::string& name) {
    return name == "all" || std::ranges::none_of(queue.offers(), [&](const ledger::Offer& offer) {
             return offer.offering.site == name;
           });
  });
}

std::vector<ledger::Offer> offers_for(const Arguments& arguments, Queue& queue) {
  const auto delegation = queue.self().delegation.value_or(ledger::Delegation{});
  const Lineage tenant = lineage_for(queue.self(), {});
  std::string own_site;
  if (!delegation.head.empty())
    own_site =
        must(queue.ask([&](ledger::Client& client) { return client.job(delegation.head); })).site;
  const bool means_market = names_whole_market(arguments, queue);
  std::vector<ledger::Offer> offers = queue.offers();
  std::erase_if(offers, [&](const ledger::Offer& offer) {
    const std::string& site = offer.offering.site;
    return !check_offering(offer.offering) || !serves(offer.offering, tenant) ||
           (!own_site.empty() && site != own_site) ||
           (!means_market && !admits(arguments, "clusters", site));
  });
  for (ledger::Offer& offer : offers) {
    offer.offering = offered_to(std::move(offer.offering), tenant);
    if (arguments.has("partition"))
      keep_partitions(offer.offering, list_of(arguments, "partition"));
  }
  return offers;
}

bool is_up(const ledger::Offer& offer, const Partition& partition) {
  return offer.online && offer.suspension.empty() && !offer.offering.draining &&
         partition.closed.empty();
}

}  // namespace spillway::cli::slurm_commands

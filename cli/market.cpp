// spillway offers and balance
#include <fmt/format.h>

#include "cli/connection.hpp"
#include "cli/groups.hpp"
#include "cli/wording.hpp"

namespace spillway::cli {
namespace {

std::string terms_of(const Partition& partition) {
  std::vector<std::string> parts;
  parts.reserve(partition.shapes.size());
  for (const NodeShape& shape : partition.shapes) parts.push_back(to_string(shape));
  if (partition.whole_nodes) parts.emplace_back("whole nodes only");
  if (partition.preemptible) parts.emplace_back("preemptible");
  return fmt::to_string(fmt::join(parts, "; "));
}

void add_offer(Table& table, const ledger::Offer& offer) {
  const std::string& site = offer.offering.site;
  const std::string state = offer.online ? "online" : "offline";
  if (offer.offering.partitions.empty()) table.add({site, state, "(none)"});
  for (const Partition& partition : offer.offering.partitions) {
    const Prices& prices = partition.prices;
    table.add({site, state, partition.name + (partition.is_default ? "*" : ""),
               offer.offering.currency, short_price(prices.cpu_hour),
               short_price(prices.memory_gib_hour),
               prices.gpu_hour.empty() ? "-" : gpu_prices(prices),
               format_duration(std::chrono::minutes{partition.max_minutes}),
               std::to_string(partition.max_nodes), terms_of(partition)});
  }
}

int offers(const Arguments& arguments) {
  auto client = connect(arguments, Caller::anyone);
  print_list(
      arguments, [&](const std::string& after) { return client.offers(after); },
      Table{{"SITE", "STATE", "PARTITION", "IN", ">CPU/H", ">GIB/H", "GPU/H", ">MAX TIME",
             ">MAX NODES", "NODES"}},
      add_offer, "No site has published an offer yet. A site does so when its spillwayd starts.");
  return 0;
}

int balance(const Arguments& arguments) {
  const auto own = must(connect(arguments).balance());
  if (arguments.has("--json")) {
    print_json(own);
    return 0;
  }
  const bool is_site = own.role == ledger::Role::site;
  Table table{{"ACCOUNT", is_site ? ">EARNED" : ">AVAILABLE", ">HELD", ">UNPAID", "IN"}};
  table.add({own.name, to_string(own.available), to_string(own.held), to_string(own.unpaid),
             own.currency});
  print(table.text());
  return 0;
}

}  // namespace

Group market_group() {
  return {.commands = {{.name = "offers",
                        .summary = "List the sites' partitions, prices and limits",
                        .parameters = with_connection({json_flag()}),
                        .example = "spillway offers",
                        .run = offers,
                        .details = "A * marks a site's default partition. No key is needed."},
                       {.name = "balance",
                        .summary = "Show your free credit, and what is held for your open jobs",
                        .parameters = with_connection({json_flag()}),
                        .example = "spillway balance --json",
                        .run = balance}}};
}

}  // namespace spillway::cli

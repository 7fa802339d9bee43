// spillway offers and balance
#include <fmt/format.h>

#include "cli/connection.hpp"
#include "cli/groups.hpp"
#include "cli/wording.hpp"
#include "core/manifest.hpp"
#include "core/text.hpp"

namespace spillway::cli {
namespace {

std::string in_days(Seconds time) {
  const auto days = std::chrono::floor<std::chrono::days>(time);
  return days == time ? fmt::format("{} day(s)", days.count()) : format_duration(time);
}

std::string terms_of(const Partition& partition) {
  std::vector<std::string> parts;
  parts.reserve(partition.shapes.size());
  for (const NodeShape& shape : partition.shapes) parts.push_back(to_string(shape));
  if (partition.whole_nodes) parts.emplace_back("whole nodes only");
  if (partition.preemptible) parts.emplace_back("preemptible");
  if (!partition.aliases.empty())
    parts.push_back(fmt::format("also called {}", fmt::join(partition.aliases, ", ")));
  return fmt::to_string(fmt::join(parts, "; "));
}

std::string free_of(const Partition& partition) {
  const Allocation& free = partition.free;
  std::string text = fmt::format("{} CPUs", free.cpus);
  for (const auto& [type, count] : free.gpus) text += fmt::format(", {} {}", count, type);
  return text;
}

void print_offer(const ledger::Offer& offer, const std::optional<PublicKey>& caller) {
  const Offering& offering = offer.offering;
  print(printable(fmt::format("{} is {}, and charges in {}", offering.site,
                              offer.online ? "online" : "offline", offering.currency)) +
        ".\n");
  for (const std::string_view line : split_at(offering.description, '\n'))
    print("  " + printable(line) + "\n");
  if (caller && *caller != offer.key && !serves(offering, *caller))
    print("  It takes no jobs from this key until its operator adds it.\n");
  const Storage& storage = offering.storage;
  print(
      fmt::format("  Limits: {} jobs in Slurm, array indexes below {}, {} of home, {} of scratch "
                  "kept for {}\n\n",
                  offering.max_jobs, offering.max_array_size, format_bytes(storage.home_bytes),
                  format_bytes(storage.scratch_bytes), in_days(storage.retention)));

  Table table{
      {"PARTITION", ">CPU/H", ">GIB/H", "GPU/H", ">MAX TIME", ">MAX NODES", "FREE NOW", "NODES"}};
  for (const Partition& partition : offering.partitions) {
    const Prices& prices = partition.prices;
    table.add({partition.name + (partition.is_default ? "*" : ""), short_price(prices.cpu_hour),
               short_price(prices.memory_gib_hour),
               prices.gpu_hour.empty() ? "-" : gpu_prices(prices),
               format_duration(std::chrono::minutes{partition.max_minutes}),
               std::to_string(partition.max_nodes), offer.online ? free_of(partition) : "-",
               terms_of(partition)});
  }
  print(table.empty() ? "It offers no partition just now.\n" : table.text());
}

int offers(const Arguments& arguments) {
  auto client = connect(arguments, Caller::anyone);
  JsonArray array;
  bool any = false;
  const bool json = arguments.has("--json");
  for_each_item([&](const std::string& after) { return client.offers(after); },
                [&](const ledger::Offer& offer) {
                  if (json) return array.add(offer);
                  if (std::exchange(any, true)) print("\n");
                  print_offer(offer, caller_if_known(arguments));
                });
  if (json) array.close();
  if (!json && !any)
    print("No site has published an offer yet. A site does so when its spillwayd starts.\n");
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
                        .summary = "List the sites' prices, limits, free capacity and software",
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

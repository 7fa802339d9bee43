// spillway offers
#include <fmt/format.h>

#include "cli/framework/connection.hpp"
#include "cli/framework/paging.hpp"
#include "cli/framework/wording.hpp"
#include "cli/submit/commands.hpp"
#include "core/base/byte_sizes.hpp"
#include "core/base/text.hpp"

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
  if (partition.preemptible) parts.push_back(preemption_of(partition));
  if (partition.limits != SiteLimits{}) parts.push_back("at most " + in_words(partition.limits));
  if (!partition.hours.empty()) parts.push_back("open " + partition.hours);
  if (!partition.closed.empty()) parts.emplace_back("closed just now");
  if (partition.tenants) parts.emplace_back("for listed tenants");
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

std::string images_in(const ContainerTerms& terms) {
  std::string text = "any image";
  if (terms.allowed) {
    text = terms.allowed->empty() ? "no pulls"
                                  : fmt::format("pulls {}", fmt::join(*terms.allowed, ", "));
  }
  if (!terms.local.empty()) text += fmt::format("; has {}", fmt::join(terms.local, ", "));
  for (const auto& [name, type] : terms.gpu_types) text += fmt::format("; {} means {}", name, type);
  return text;
}

void print_terms(const Offering& offering) {
  const auto line = [](const std::string& text) { print("  " + printable(text) + "\n"); };
  if (!offering.trouble.empty())
    line("Jobs can neither start nor end there: " + offering.trouble + ".");
  if (offering.draining) line("It is draining: jobs wait until its operator resumes it.");
  for (const Maintenance& window : offering.maintenance) {
    if (window.end <= std::chrono::system_clock::now()) continue;
    line(fmt::format("Maintenance: {} to {}{}{}", to_rfc3339(window.start), to_rfc3339(window.end),
                     window.reason.empty() ? "" : ", ", window.reason));
  }
  std::vector<std::string> classes;
  classes.reserve(offering.classes.size());
  for (const PriorityClass& each : offering.classes) {
    classes.push_back(fmt::format("{}{} (prices x {}{})", each.name, each.is_default ? "*" : "",
                                  short_price(each.price_factor),
                                  each.preemptible ? ", preemptible" : ""));
    if (!each.aliases.empty())
      classes.back() += fmt::format(" or {}", fmt::join(each.aliases, " or "));
  }
  if (!classes.empty()) line(fmt::format("Priority classes: {}", fmt::join(classes, ", ")));
  line("Containers: " + (offering.containers ? images_in(*offering.containers) : "none"));
  line(offering.interactive ? "Interactive: exec, forward, top, salloc and srun --pty work"
                            : "Interactive: no");
  const Storage& storage = offering.storage;
  line(fmt::format("Limits: {}, array indexes below {}, {} of home, {} of scratch kept for {}",
                   in_words(offering.limits), offering.max_array_size,
                   format_bytes(storage.home_bytes), format_bytes(storage.scratch_bytes),
                   in_days(storage.retention)));
}

void print_offer(const ledger::Offer& offer, const Lineage& caller) {
  const bool may_buy = !caller.empty() && caller.back() != offer.key;
  const Offering offering = may_buy ? offered_to(offer.offering, caller) : offer.offering;
  const char* const absent = offering.trouble.empty() ? "offline" : "not working";
  print(printable(fmt::format("{} is {}, and charges in {}", offering.site,
                              offer.online ? "online" : absent, offering.currency)) +
        ".\n");
  for (const std::string_view line : split_at(offering.description, '\n'))
    print("  " + printable(line) + "\n");
  if (may_buy && !serves(offering, caller))
    print("  It takes no jobs from this key until its operator adds it.\n");
  if (!offer.suspension.empty())
    print("  It takes no new job, since the market's admin has suspended it: " +
          printable(offer.suspension) + "\n");
  if (offer.fee_percent > Money{})
    print(fmt::format("  The market's fee: {}%, which the site pays out of these prices\n",
                      short_price(offer.fee_percent)));
  print_terms(offering);
  print("\n");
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

}  // namespace

Command offers_command() {
  return {.name = "offers",
          .summary = "List the sites' prices, limits, free capacity and software",
          .parameters = with_connection({json_flag()}),
          .example = "spillway offers",
          .run = offers,
          .details = "A * marks a site's default partition and class. No key is needed."};
}

}  // namespace spillway::cli

#include <fmt/format.h>

#include "cli/framework/paging.hpp"
#include "cli/slurm_commands/layout.hpp"
#include "cli/slurm_commands/queue.hpp"
#include "cli/slurm_commands/times.hpp"

namespace spillway::cli::slurm_commands {
namespace {

using enum Takes;
using std::to_string;
using Text = std::string;

constexpr auto flags = std::to_array<Flag>({{"all", 'a'},
                                            {"clusters", 'M', value},
                                            {"exact", 'e'},
                                            {"format", 'o', value},
                                            {"Format", 'O', value},
                                            {"hide"},
                                            {"local"},
                                            {"long", 'l'},
                                            {"noconvert"},
                                            {"noheader", 'h'},
                                            {"partition", 'p', value},
                                            {"responding", 'r'},
                                            {"states", 't', value},
                                            {"summarize", 's'}});

// Nodes of one partition that look alike. An offer tells only how much is free in all, so which
// shape the idle ones have is a guess.
struct Nodes {
  const ledger::Offer* offer = nullptr;
  const Partition* partition = nullptr;
  const NodeShape* shape = nullptr;
  State state;
  std::int64_t idle = 0;
  std::int64_t busy = 0;
  std::int64_t free_cpus = 0;
  std::int64_t cpus = 0;
};
using R = const Nodes&;

Text availability(R r) {
  return r.offer->online && !r.offer->offering.draining && r.partition->closed.empty() ? "up"
                                                                                       : "down";
}
Text site(R r) { return r.offer->offering.site; }
Text minutes(std::int64_t count) { return brief_duration(std::chrono::minutes{count}); }
Text listed(const Words& words) { return or_null(fmt::to_string(fmt::join(words, ","))); }
Text features(R r) { return listed(r.shape->features); }

Text gres(R r) {
  Words items;
  for (const auto& [type, count] : r.shape->gpus)
    items.push_back(fmt::format("gpu:{}{}", type == untyped_gpu ? "" : type + ":", count));
  return listed(items);
}

constexpr std::string_view summed_letters = "DAFC";

// clang-format off
constexpr auto fields = std::to_array<Field<Nodes>>({
    {'P', "partition",     "PARTITION",       [](R r) { return r.partition->name + (r.partition->is_default ? "*" : ""); }},
    {'R', "partitionname", "PARTITION",       [](R r) { return r.partition->name; }},
    {'a', "available",     "AVAIL",           availability},
    {'l', "time",          "TIMELIMIT",       [](R r) { return minutes(r.partition->max_minutes); }},
    {'L', "defaulttime",   "DEFAULTTIME",     [](R r) { return minutes(r.partition->default_minutes); }},
    {'s', "size",          "JOB_SIZE",        [](R r) { return fmt::format("1-{}", r.partition->max_nodes); }},
    {'r', "root",          "ROOT",            [](R) { return Text{"no"}; }},
    {'h', "oversubscribe", "OVERSUBSCRIBE",   [](R r) { return Text{r.partition->whole_nodes ? "EXCLUSIVE" : "NO"}; }},
    {'g', "groups",        "GROUPS",          [](R) { return Text{"all"}; }},
    {'t', "statecompact",  "STATE",           [](R r) { return Text{r.state.code}; }},
    {'T', "statelong",     "STATE",           [](R r) { return Text{r.state.word}; }},
    {'N', "nodelist",      "NODELIST",        [](R r) { return r.idle + r.busy > 0 ? site(r) : ""; }},
    {'V', "cluster",       "CLUSTER",         site},
    {'c', "cpus",          "CPUS",            [](R r) { return to_string(r.shape->cpus); }},
    {'m', "memory",        "MEMORY",          [](R r) { return to_string(r.shape->memory_mib); }},
    {'G', "gres",          "GRES",            gres},
    {'f', "features",      "AVAIL_FEATURES",  features},
    {'b', "features_act",  "ACTIVE_FEATURES", features},
    {'D', "nodes",         "NODES",           [](R r) { return to_string(r.idle + r.busy); }},
    {'A', "nodeai",        "NODES(A/I)",      [](R r) { return fmt::format("{}/{}", r.busy, r.idle); }},
    {'F', "nodeaiot",      "NODES(A/I/O/T)",  [](R r) { return fmt::format("{}/{}/0/{}", r.busy, r.idle, r.busy + r.idle); }},
    {'C', "cpusstate",     "CPUS(A/I/O/T)",   [](R r) { return fmt::format("{}/{}/0/{}", r.cpus - r.free_cpus, r.free_cpus, r.cpus); }},
});
// clang-format on

std::vector<Nodes> nodes_of(const ledger::Offer& offer, const Partition& partition) {
  std::vector<Nodes> all;
  Allocation free = partition.free;
  std::vector<Nodes> idle;
  for (const NodeShape& shape : partition.shapes) {
    const std::int64_t count = std::min(shape.count, free.nodes);
    idle.push_back({&offer,
                    &partition,
                    &shape,
                    {"idle", "idle"},
                    count,
                    0,
                    count * shape.cpus,
                    count * shape.cpus});
    free.nodes -= count;
    free.cpus -= count * shape.cpus;
  }
  for (const Nodes& each : idle) {
    const std::int64_t count = each.shape->count - each.idle;
    const std::int64_t cpus = count * each.shape->cpus;
    const std::int64_t left = std::clamp<std::int64_t>(free.cpus, 0, cpus - count);
    free.cpus -= left;
    const State state = left > 0 ? State{"mixed", "mix"} : State{"allocated", "alloc"};
    if (count > 0) all.push_back({&offer, &partition, each.shape, state, 0, count, left, cpus});
  }
  std::ranges::copy_if(idle, std::back_inserter(all), [](R each) { return each.idle > 0; });
  return all;
}

// Those that the layout cannot tell apart share a line.
std::vector<Nodes> merged(const std::vector<Nodes>& all, const Layout& layout) {
  std::vector<Nodes> lines;
  std::map<Words, std::size_t> places;
  for (const Nodes& nodes : all) {
    Words look;
    for (const Column& column : layout.columns) {
      const Field<Nodes>& field = field_of<Nodes>(column, fields);
      if (!summed_letters.contains(field.letter)) look.push_back(field.text(nodes));
    }
    const auto [place, is_new] = places.try_emplace(std::move(look), lines.size());
    if (is_new) {
      lines.push_back(nodes);
      continue;
    }
    Nodes& sum = lines[place->second];
    for (const auto part : {&Nodes::idle, &Nodes::busy, &Nodes::free_cpus, &Nodes::cpus})
      sum.*part += nodes.*part;
  }
  return lines;
}

// What this key could submit to.
std::vector<ledger::Offer> offers_for(Queue& queue) {
  const auto delegation = queue.self().delegation.value_or(ledger::Delegation{});
  const Lineage tenant = lineage_for(queue.self(), {});
  std::string own_site;
  if (!delegation.head.empty())
    own_site =
        must(queue.ask([&](ledger::Client& client) { return client.job(delegation.head); })).site;
  auto offers = must(queue.ask([](ledger::Client& client) {
    return Result<std::vector<ledger::Offer>>{all_offers(client)};
  }));
  std::erase_if(offers, [&](const ledger::Offer& offer) {
    return !check_offering(offer.offering) || !serves(offer.offering, tenant) ||
           (!own_site.empty() && offer.offering.site != own_site);
  });
  for (ledger::Offer& offer : offers)
    offer.offering = offered_to(std::move(offer.offering), tenant);
  return offers;
}

std::string_view usual_format(const Arguments& arguments) {
  if (arguments.has("summarize")) return "%#9P %.5a %.10l %.16F %N";
  return arguments.has("long") ? "%#9P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N"
                               : "%#9P %.5a %.10l %.6D %.6t %N";
}

}  // namespace

int sinfo(const Words& words) {
  Arguments arguments = read_flags(words, {flags});
  const Layout layout = layout_of(arguments, "SINFO_FORMAT", usual_format(arguments));
  if (arguments.has("states")) arguments.given["states"] = {lower_case(arguments.get("states"))};
  Queue queue;
  const std::vector<ledger::Offer> offers = offers_for(queue);
  const NodeShape no_shape;
  std::vector<Nodes> all;
  for (const ledger::Offer& offer : offers) {
    if (!admits(arguments, "clusters", offer.offering.site) &&
        !admits(arguments, "clusters", "all"))
      continue;
    for (const Partition& partition : offer.offering.partitions) {
      if (!admits(arguments, "partition", partition.name)) continue;
      std::vector<Nodes> own = nodes_of(offer, partition);
      std::erase_if(own, [&](R nodes) {
        return !admits(arguments, "states", nodes.state.word) &&
               !admits(arguments, "states", nodes.state.code);
      });
      if (own.empty()) own.push_back({&offer, &partition, &no_shape, {"n/a", "n/a"}});
      all.insert(all.end(), own.begin(), own.end());
    }
  }
  if (arguments.has("long") && !arguments.has("noheader")) print(date_line(queue.now()));
  print_rows<Nodes>(layout, fields, merged(all, layout), !arguments.has("noheader"));
  return 0;
}

}  // namespace spillway::cli::slurm_commands

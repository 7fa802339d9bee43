#include "cli/slurm_commands/in_head.hpp"
#include "cli/slurm_commands/nodes.hpp"
#include "cli/slurm_commands/offers.hpp"
#include "cli/slurm_commands/times.hpp"

namespace spillway::cli::slurm_commands {
namespace {

using enum Takes;

constexpr auto sinfo_flags = std::to_array<Flag>({{"all", 'a'},
                                                  {"clusters", 'M', value, "SLURM_CLUSTERS"},
                                                  {"dead", 'd'},
                                                  {"exact", 'e'},
                                                  {"federation"},
                                                  {"format", 'o', value},
                                                  {"Format", 'O', value},
                                                  {"future", 'F'},
                                                  {"hide"},
                                                  {"iterate", 'i', value},
                                                  {"list-reasons", 'R'},
                                                  {"local"},
                                                  {"long", 'l'},
                                                  {"noconvert"},
                                                  {"Node", 'N'},
                                                  {"nodes", 'n', value},
                                                  {"noheader", 'h'},
                                                  {"partition", 'p', value, "SINFO_PARTITION"},
                                                  {"reservation", 'T'},
                                                  {"responding", 'r'},
                                                  {"sort", 'S', value, "SINFO_SORT"},
                                                  {"states", 't', value},
                                                  {"summarize", 's'},
                                                  {"verbose", 'v'}});

constexpr std::string_view summed_letters = "DAFC";

// Those that the layout cannot tell apart share a line.
std::vector<Nodes> merged(const std::vector<Nodes>& all, const Layout& layout) {
  std::vector<Nodes> lines;
  std::map<Words, std::size_t> places;
  for (const Nodes& nodes : all) {
    Words look;
    for (const Column& column : layout.columns) {
      const Field<Nodes>& field = field_of(column, sinfo_fields());
      if (!summed_letters.contains(field.letter)) look.push_back(field.of(nodes));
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

std::string_view usual_format(const Arguments& arguments) {
  if (arguments.has("list-reasons")) return "%20E %9u %19H %N";
  if (arguments.has("Node")) {
    return arguments.has("long") ? "%#8N %.6D %.9P %.11T %.4c %.8z %.6m %.8d %.6w %.8f %20E"
                                 : "%#8N %.6D %.9P %6t";
  }
  if (arguments.has("summarize")) return "%#9P %.5a %.10l %.16F %N";
  return arguments.has("long") ? "%#9P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N"
                               : "%#9P %.5a %.10l %.6D %.6t %N";
}

bool tells_nodes_apart(const Arguments& arguments, const Layout& layout) {
  return arguments.has("Node") || arguments.has("nodes") ||
         std::ranges::any_of(layout.columns, [](const Column& column) {
           constexpr auto of_one_node = words("nodehost", "nodeaddr", "gresused");
           return std::ranges::count(of_one_node, field_of(column, sinfo_fields()).name) > 0;
         });
}

// An offer leaves out the nodes that are down.
bool is_wanted(const Nodes& nodes, const Arguments& arguments) {
  return !arguments.has("dead") && !arguments.has("list-reasons") &&
         (admits(arguments, "states", nodes.state.word) ||
          admits(arguments, "states", nodes.state.code) || admits(arguments, "states", "all")) &&
         (admits(arguments, "nodes", nodes.name) ||
          admits(arguments, "nodes", nodes.offer->offering.site));
}

int show_nodes(const Arguments& arguments) {
  const Layout layout = layout_of(arguments, "SINFO_FORMAT", usual_format(arguments));
  const bool is_by_node = tells_nodes_apart(arguments, layout);
  Queue queue;
  const std::vector<ledger::Offer> offers = offers_for(arguments, queue);
  const NodeShape no_shape;
  std::vector<Nodes> all;
  for (const ledger::Offer& offer : offers) {
    for (const Partition& partition : offer.offering.partitions) {
      std::vector<Nodes> own = nodes_of(offer, partition);
      if (is_by_node) own = singly(own);
      std::erase_if(own, [&](const Nodes& nodes) { return !is_wanted(nodes, arguments); });
      if (own.empty() && !is_by_node && !arguments.has("list-reasons"))
        own.push_back({&offer, &partition, &no_shape, {"n/a", "n/a"}});
      std::ranges::move(own, std::back_inserter(all));
    }
  }
  if (!arguments.has("Node")) all = merged(all, layout);
  sort_rows(all, sinfo_fields(), arguments.get("sort"), std::mem_fn(&Field<Nodes>::of));
  print_preamble(arguments, queue.now());
  print_rows(layout, sinfo_fields(), all, !arguments.has("noheader"));
  return 0;
}

}  // namespace

int sinfo(const Words& words) {
  const Arguments arguments = read_flags(words, {sinfo_flags});
  // The names of a head's nodes are the site's own.
  if (arguments.has("nodes")) hand_to_site("sinfo", words);
  if (!arguments.has("reservation"))
    return repeat_as_asked(arguments, [&] { return show_nodes(arguments); });
  print("No reservations in the system\n");
  return 0;
}

}  // namespace spillway::cli::slurm_commands

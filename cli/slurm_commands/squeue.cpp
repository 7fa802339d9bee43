#include <cstdio>

#include "cli/slurm_commands/filter.hpp"
#include "cli/slurm_commands/in_head.hpp"
#include "cli/slurm_commands/squeue_fields.hpp"
#include "cli/slurm_commands/times.hpp"

namespace spillway::cli::slurm_commands {
namespace {

using enum Takes;

constexpr auto squeue_flags = std::to_array<Flag>({{"account", 'A', value, "SQUEUE_ACCOUNT"},
                                                   {"all", 'a'},
                                                   {"array", 'r', nothing, "SQUEUE_ARRAY"},
                                                   {"array-unique", 0, nothing, nullptr, "array"},
                                                   {"clusters", 'M', value, "SLURM_CLUSTERS"},
                                                   {"expand-patterns"},
                                                   {"federation"},
                                                   {"format", 'o', value},
                                                   {"Format", 'O', value},
                                                   {"hide"},
                                                   {"iterate", 'i', value},
                                                   {"jobs", 'j', attached_value},
                                                   {"licenses", 'L', value, "SQUEUE_LICENSES"},
                                                   {"local"},
                                                   {"long", 'l'},
                                                   {"me"},
                                                   {"name", 'n', value, "SQUEUE_NAMES"},
                                                   {"noconvert"},
                                                   {"nodelist", 'w', value},
                                                   {"noheader", 'h'},
                                                   {"notme"},
                                                   {"only-job-state"},
                                                   {"partition", 'p', value, "SQUEUE_PARTITION"},
                                                   {"priority", 'P'},
                                                   {"qos", 'q', value, "SQUEUE_QOS"},
                                                   {"reservation", 'R', value},
                                                   {"sibling"},
                                                   {"sort", 'S', value, "SQUEUE_SORT"},
                                                   {"start"},
                                                   {"states", 't', value, "SQUEUE_STATES"},
                                                   {"steps", 's', attached_value},
                                                   {"users", 'u', value, "SQUEUE_USERS", "user"},
                                                   {"verbose", 'v'}});

std::string_view usual_format(const Arguments& arguments) {
  if (arguments.has("only-job-state")) return "%.18i %.2t";
  if (arguments.has("start")) return "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R";
  return arguments.has("long") ? "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
                               : "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R";
}

// Empty for all.
std::vector<State> states_in(const Arguments& arguments) {
  if (!arguments.has("states")) {
    if (arguments.has("start")) return {pending};
    return {pending, running, completing, state_named("S")};
  }
  std::vector<State> states;
  for (const std::string& name : list_of(arguments, "states")) {
    if (lower_case(name) == "all") return {};
    states.push_back(state_named(name));
  }
  return states;
}

// Durations and sizes go by their value, whatever their units.
std::string sort_key(const Field<QueueEntry>& field, const QueueEntry& entry) {
  const auto number = [](Seconds time) {
    return std::to_string(std::max(time, Seconds{}).count());
  };
  if (field.letter == 'M') return number(entry.elapsed());
  if (field.letter == 'l') return number(entry.time_limit());
  if (field.letter == 'L') return number(entry.time_limit() - entry.elapsed());
  return field.letter == 'm' ? std::to_string(entry.size().memory_mib) : field.of(entry);
}

int show_queue(const Arguments& arguments, const std::vector<Selection>& selections) {
  const Layout layout = layout_of(arguments, "SQUEUE_FORMAT", usual_format(arguments));
  const std::vector<State> states = states_in(arguments);
  Queue queue;
  const ledger::JobQuery query{.only_open = !arguments.has("states"),
                               .since = queue.now() - ended_jobs_linger};
  std::vector<QueueEntry> entries =
      selections.empty() ? queue.listed(query) : queue.named(selections);
  if (selections.size() == 1 && entries.empty()) {
    std::fputs("slurm_load_jobs error: Invalid job id specified\n", stderr);
    return 1;
  }
  apply_filters(entries, arguments, queue);
  std::erase_if(entries, [&](const QueueEntry& entry) {
    return !states.empty() && std::ranges::count(states, entry.queue_state()) == 0;
  });
  choose_unit(entries, arguments);
  if (arguments.has("array")) entries = unfolded(entries);
  sort_rows(entries, squeue_fields(),
            arguments.get("sort", arguments.has("start") ? "S" : "P,t,-p"), sort_key);
  print_preamble(arguments, queue.now());
  print_rows(layout, squeue_fields(), entries, !arguments.has("noheader"));
  return 0;
}

}  // namespace

int squeue(const Words& words) {
  const Arguments arguments = read_flags(words, {squeue_flags});
  Words lists = arguments.all("jobs");
  lists.insert(lists.end(), arguments.unparsed.begin(), arguments.unparsed.end());
  const std::vector<Selection> selections = selections_in(lists);
  if (arguments.has("steps") || names_own_head(selections)) hand_to_site("squeue", words);
  if (arguments.has("steps")) {
    throw Failure{Reason::not_offered, "a site tells the market of jobs, and not of their steps",
                  "ask for --steps inside the job"};
  }
  return repeat_as_asked(arguments, [&] { return show_queue(arguments, selections); });
}

}  // namespace spillway::cli::slurm_commands

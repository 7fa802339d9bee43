#include <algorithm>

#include "cli/slurm_commands/queue.hpp"
#include "core/base/text.hpp"

namespace spillway::cli::slurm_commands {
namespace {

using enum Takes;

constexpr auto flags = std::to_array<Flag>({{"batch", 'b'},
                                            {"clusters", 'M', value},
                                            {"ctld"},
                                            {"full", 'f'},
                                            {"jobname", 0, value},
                                            {"me"},
                                            {"name", 'n', value},
                                            {"partition", 'p', value},
                                            {"quiet", 'Q'},
                                            {"signal", 's', value},
                                            {"state", 't', value},
                                            {"user", 'u', value},
                                            {"verbose", 'v'}});

void check_signal(const std::string& name) {
  constexpr auto endings = words("9", "kill", "sigkill", "15", "term", "sigterm");
  if (std::ranges::count(endings, lower_case(name)) > 0) return;
  throw Failure{Reason::not_offered, "a site passes on no signal " + in_quotes(name),
                "cancel the job, or give sbatch --signal for a warning before its time limit"};
}

std::vector<QueueEntry> open_entries(Queue& queue, const std::vector<Selection>& selections,
                                     const Arguments& arguments) {
  const std::optional<State> state =
      arguments.has("state") ? std::optional{state_named(arguments.get("state"))} : std::nullopt;
  std::vector<QueueEntry> entries =
      selections.empty() ? queue.listed({.only_open = true}) : queue.named(selections);
  std::erase_if(entries, [&](const QueueEntry& entry) {
    return is_final(entry.status.state) || !queue.matches(entry, arguments) ||
           state.value_or(entry.state()) != entry.state();
  });
  return entries;
}

}  // namespace

int scancel(const Words& words) {
  Arguments arguments = read_flags(words, {flags});
  if (arguments.has("jobname")) arguments.given["name"] = arguments.all("jobname");
  check_signal(arguments.get("signal", "kill"));
  const std::vector<Selection> selections = selections_in(arguments.unparsed);
  if (selections.empty() &&
      std::ranges::none_of(std::array{"me", "name", "partition", "state", "user"},
                           [&](const char* name) { return arguments.has(name); })) {
    throw Failure{Reason::invalid, "No job identification provided"};
  }

  Queue queue;
  std::string cancelled;
  for (const QueueEntry& entry : open_entries(queue, selections, arguments)) {
    const std::string& id = entry.job->id;
    const auto names_all = [&](const Selection& each) {
      return each.id == id && each.tasks.empty();
    };
    const bool is_whole = !arguments.has("state") &&
                          (selections.empty() || std::ranges::any_of(selections, names_all));
    if (arguments.has("verbose")) say("Terminating job " + entry.id());
    if (entry.tasks.empty() || is_whole) {
      if (std::exchange(cancelled, id) != id)
        must(queue.ask([&](ledger::Client& client) { return client.cancel(id); }));
      continue;
    }
    for (const TaskIndex index : entry.tasks)
      must(queue.ask([&](ledger::Client& client) { return client.cancel_task(id, index); }));
  }
  return 0;
}

}  // namespace spillway::cli::slurm_commands

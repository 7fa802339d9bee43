#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <iostream>

#include "cli/inside/job_link.hpp"
#include "cli/inside/signal.hpp"
#include "cli/slurm_commands/filter.hpp"
#include "core/base/text.hpp"

namespace spillway::cli::slurm_commands {
namespace {

using enum Takes;

constexpr auto scancel_flags = std::to_array<Flag>({{"account", 'A', value, "SCANCEL_ACCOUNT"},
                                                    {"batch", 'b'},
                                                    {"clusters", 'M', value, "SLURM_CLUSTERS"},
                                                    {"cron", 'c'},
                                                    {"ctld"},
                                                    {"full", 'f'},
                                                    {"hurry", 'H'},
                                                    {"interactive", 'i'},
                                                    {"jobname", 0, value, nullptr, "name"},
                                                    {"me"},
                                                    {"name", 'n', value, "SCANCEL_NAME"},
                                                    {"nodelist", 'w', value},
                                                    {"partition", 'p', value, "SCANCEL_PARTITION"},
                                                    {"qos", 'q', value, "SCANCEL_QOS"},
                                                    {"quiet", 'Q'},
                                                    {"reservation", 'R', value},
                                                    {"signal", 's', value},
                                                    {"state", 't', value, "SCANCEL_STATE"},
                                                    {"user", 'u', value, "SCANCEL_USER"},
                                                    {"verbose", 'v'},
                                                    {"wckey", 0, value, "SCANCEL_WCKEY"}});

constexpr auto filters = std::array{"account", "me",          "name",  "nodelist", "partition",
                                    "qos",     "reservation", "state", "user",     "wckey"};

bool has_job(const std::vector<QueueEntry>& entries, const std::string& id) {
  return std::ranges::any_of(entries, [&](const QueueEntry& each) { return each.job->id == id; });
}

// As in Slurm, a job that waits cannot take one.
int send_signal(std::int64_t signal, const std::vector<QueueEntry>& picked,
                const std::vector<Selection>& selections, const Arguments& arguments) {
  std::map<std::string, std::vector<TaskIndex>> running;
  for (const QueueEntry& entry : picked) {
    if (entry.status.state == JobState::running)
      std::ranges::copy(entry.tasks, std::back_inserter(running[entry.job->id]));
  }
  int status = 0;
  for (const Selection& each : selections) {
    if (!has_job(picked, each.id) || running.contains(each.id)) continue;
    say(fmt::format("error: job {} is not running, so it gets no signal", each.id));
    status = 1;
  }
  for (auto& [id, tasks] : running) {
    const auto names_script = [&, &job = id](const Selection& each) {
      return each.id == job && each.step == "batch";
    };
    SignalReach reach = arguments.has("full") ? SignalReach::all : SignalReach::steps;
    if (!arguments.has("full") &&
        (arguments.has("batch") || std::ranges::any_of(selections, names_script)))
      reach = SignalReach::script;
    if (arguments.has("verbose")) say(fmt::format("Signal {} to job {}", signal, id));
    JobLink{{}, {id}}.call({.tasks = std::move(tasks), .signal = signal, .reach = reach});
  }
  return status;
}

void check_steps(const std::vector<Selection>& selections) {
  for (const Selection& each : selections) {
    if (each.step.empty() || each.step == "batch") continue;
    throw Failure{Reason::not_offered, "a site acts on jobs, and not on one of their steps",
                  fmt::format("cancel the step inside the job, or all of job {}", each.id)};
  }
}

// Tools cancel jobs that have just ended, so as in Slurm that is no failure. A job that was named,
// and runs on, is one.
int tell_of_misses(const std::vector<Selection>& selections, const std::vector<QueueEntry>& open,
                   const std::vector<QueueEntry>& picked, const Arguments& arguments) {
  int status = 0;
  for (const Selection& each : selections) {
    if (has_job(picked, each.id)) continue;
    if (has_job(open, each.id)) {
      say(fmt::format("error: job {} does not match the other options, so it goes on", each.id));
      status = 1;
    } else if (!arguments.has("quiet")) {
      say(fmt::format("nothing of job {} is cancelled: it has ended, or is not yours", each.id));
    }
  }
  if (selections.empty() && picked.empty() && !arguments.has("quiet"))
    say("no open job matches, so none is cancelled");
  return status;
}

bool is_confirmed(const QueueEntry& entry) {
  print(fmt::format("Cancel job_id={} name={} partition={} [y/n]? ", entry.id(),
                    printable(entry.job->name), printable(entry.job->partition)));
  flush();
  std::string answer;
  return std::getline(std::cin, answer) && lower_case(answer).starts_with('y');
}

}  // namespace

int scancel(const Words& words) {
  const Arguments arguments = read_flags(words, {scancel_flags});
  const std::int64_t signal = signal_named(arguments.get("signal", "kill"));
  const std::vector<Selection> selections = selections_in(arguments.unparsed);
  check_steps(selections);
  if (selections.empty() &&
      std::ranges::none_of(filters, [&](const char* name) { return arguments.has(name); })) {
    throw Failure{Reason::invalid, "No job identification provided"};
  }

  Queue queue;
  std::vector<QueueEntry> open =
      selections.empty() ? queue.listed({.only_open = true}) : queue.named(selections);
  std::erase_if(open, [](const QueueEntry& entry) { return is_final(entry.status.state); });
  std::vector<QueueEntry> picked = open;
  apply_filters(picked, arguments, queue);
  if (arguments.has("state")) {
    const State state = state_named(arguments.get("state"));
    std::erase_if(picked, [&](const QueueEntry& entry) { return entry.state() != state; });
  }
  if (signal != SIGKILL) {
    return std::max(send_signal(signal, picked, selections, arguments),
                    tell_of_misses(selections, open, picked, arguments));
  }
  std::string cancelled;
  for (const QueueEntry& entry : picked) {
    if (arguments.has("interactive") && !is_confirmed(entry)) continue;
    const std::string& id = entry.job->id;
    const auto names_all = [&](const Selection& each) {
      return each.id == id && each.tasks.empty();
    };
    const bool is_whole = !arguments.has("state") && !arguments.has("nodelist") &&
                          !arguments.has("interactive") &&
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
  return tell_of_misses(selections, open, picked, arguments);
}

}  // namespace spillway::cli::slurm_commands

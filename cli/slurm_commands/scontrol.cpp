#include <fmt/format.h>

#include <cstdio>

#include "cli/slurm_commands/in_head.hpp"
#include "cli/slurm_commands/offers.hpp"
#include "cli/slurm_commands/scontrol_show.hpp"
#include "cli/slurm_commands/scontrol_update.hpp"
#include "cli/slurm_commands/times.hpp"
#include "core/base/text.hpp"

namespace spillway::cli::slurm_commands {
namespace {

constexpr auto scontrol_flags =
    std::to_array<Flag>({{"all", 'a'},
                         {"clusters", 'M', Takes::value, "SLURM_CLUSTERS"},
                         {"details", 'd'},
                         {"federation"},
                         {"future", 'F'},
                         {"help", 'h'},
                         {"hide"},
                         {"local"},
                         {"oneliner", 'o'},
                         {"quiet", 'Q'},
                         {"sibling"},
                         {"verbose", 'v'}});

// The words after the options. Slurm takes "job=12" for "job 12", and a keyword that is cut short.
class Sentence {
 public:
  explicit Sentence(const Words& words) {
    for (const std::string& word : words) {
      for (const std::string_view part : split_at(word, '=')) rest_.emplace_back(part);
    }
  }

  bool take(std::string_view keyword, std::size_t least) {
    if (rest_.empty() || rest_.front().size() < least ||
        !keyword.starts_with(lower_case(rest_.front())))
      return false;
    rest_.erase(rest_.begin());
    return true;
  }

  bool take_job() { return take("jobs", 1) || take("jobid", 1); }
  [[nodiscard]] const Words& rest() const { return rest_; }

 private:
  Words rest_;
};

void print_record(Words lines, const Arguments& arguments) {
  const bool oneliner = arguments.has("oneliner");
  for (std::string& line : lines) line = printable(line);
  print(fmt::format("{}{}", fmt::join(lines, oneliner ? " " : "\n   "), oneliner ? "\n" : "\n\n"));
}

int show_jobs(const std::vector<Selection>& selections, const Arguments& arguments) {
  Queue queue;
  const auto entries =
      selections.empty() ? queue.listed({.only_open = true}) : queue.named(selections);
  if (entries.empty() && !selections.empty()) {
    std::fputs("slurm_load_jobs error: Invalid job id specified\n", stderr);
    return 1;
  }
  if (entries.empty()) print("No jobs in the system\n");
  for (const QueueEntry& entry : entries) print_record(job_record(entry), arguments);
  return 0;
}

int show_partitions(const Words& names, Arguments arguments) {
  if (!names.empty()) arguments.given["partition"] = names;
  Queue queue;
  bool found = false;
  for (const ledger::Offer& offer : offers_for(arguments, queue)) {
    for (const Partition& partition : offer.offering.partitions) {
      print_record(partition_record(offer, partition), arguments);
      found = true;
    }
  }
  if (found) return 0;
  print(names.empty() ? "No partitions in the system\n"
                      : fmt::format("Partition {} not found\n", printable(names.front())));
  return names.empty() ? 0 : 1;
}

int show_config(const Arguments& arguments) {
  Queue queue;
  print(fmt::format("Configuration data as of {}\n{}\n", local_time(queue.now(), ""),
                    fmt::join(config_record(offers_for(arguments, queue)), "\n")));
  return 0;
}

// Slurm lets a running job be held, which matters only to a requeue.
std::string hold_problem(Queue& queue, const Selection& selection, bool on_hold) {
  if (!selection.tasks.empty()) return "A hold is for a whole array, not for a task";
  const auto held =
      queue.ask([&](ledger::Client& client) { return client.set_hold(selection.id, on_hold); });
  if (held) return {};
  if (held.error().reason == Reason::not_found) return "Invalid job id specified";
  if (held.error().reason != Reason::conflict) throw Failure{held.error()};
  const auto job =
      must(queue.ask([&](ledger::Client& client) { return client.job(selection.id); }));
  return is_final(job.status.state) ? "Job has already finished" : "";
}

int set_holds(const std::vector<Selection>& selections, bool on_hold) {
  if (selections.empty()) throw Failure{Reason::invalid, "no job is named", "give its id"};
  Queue queue;
  int status = 0;
  for (const Selection& selection : selections) {
    const std::string problem = hold_problem(queue, selection, on_hold);
    if (problem.empty()) continue;
    std::fputs(fmt::format("{} for job {}\n", problem, selection.id).c_str(), stderr);
    status = 1;
  }
  return status;
}

}  // namespace

int scontrol(const Words& words) {
  const Arguments arguments = read_flags(words, {scontrol_flags});
  Sentence sentence{arguments.unparsed};
  if (const bool holds = sentence.take("hold", 2) || sentence.take("uhold", 2);
      holds || sentence.take("release", 3)) {
    sentence.take_job();
    return set_holds(selections_in(sentence.rest()), holds);
  }
  if (sentence.take("ping", 3)) {
    const Queue answering;
    print("Slurmctld(primary) at market is UP\n");
    return 0;
  }
  if (sentence.take("version", 4)) {
    print(slurm_version());
    return 0;
  }
  if (sentence.take("show", 2)) {
    if (sentence.take("partitions", 1) || sentence.take("partitionname", 1))
      return show_partitions(sentence.rest(), arguments);
    if (sentence.take("config", 1)) return show_config(arguments);
    if (sentence.take_job()) {
      const std::vector<Selection> selections = selections_in(sentence.rest());
      if (!names_own_head(selections)) return show_jobs(selections, arguments);
    }
  }
  if (sentence.take("update", 1))
    return update_jobs({arguments.unparsed.begin() + 1, arguments.unparsed.end()});
  hand_to_site("scontrol", words);
  throw Failure{Reason::not_offered,
                "on the market it can `show job`, `show partition`, `show config`, `update` a job, "
                "`hold` and `release`",
                "inside a job it also knows the job's nodes, and can `requeue` it"};
}

}  // namespace spillway::cli::slurm_commands

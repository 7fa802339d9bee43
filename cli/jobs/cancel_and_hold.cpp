// spillway cancel, hold and release
#include <fmt/core.h>
#include <unistd.h>

#include <iostream>
#include <ranges>
#include <span>

#include "adapters/loop/loop.hpp"
#include "cli/framework/retry.hpp"
#include "cli/jobs/cells.hpp"
#include "cli/jobs/commands.hpp"
#include "cli/jobs/job_filter.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

// `act` returns the line to print. One job's error does not stop the others.
template <class Act>
int for_each_job(ledger::Client& client, const std::vector<JobName>& names, std::string_view verb,
                 Act act) {
  Retry retry = Retry::brief();  // NOLINT(misc-const-correctness): calling it changes it.
  int status = 0;
  for (const JobName& name : names) {
    const Result<std::string> outcome = retry([&] { return act(client, name); });
    if (outcome) {
      print(fmt::format("Job {} {}.\n", to_string(name), *outcome));
    } else {
      const auto& [reason, cause, fix] = outcome.error();
      complain({reason, fmt::format("cannot {} job {}: {}", verb, to_string(name), cause), fix});
      status = 1;
    }
  }
  return status;
}

Result<JobState> ask_to_cancel(ledger::Client& client, const JobName& name) {
  if (name.task) {
    const auto task = client.cancel_task(name.id, *name.task);
    return task ? Result<JobState>{task->status.status.state} : fail(task.error());
  }
  const auto job = client.cancel(name.id);
  return job ? Result<JobState>{job->status.state} : fail(job.error());
}

void ask_first(const std::vector<ledger::Job>& jobs) {
  constexpr std::size_t shown_max = 20;
  for (const ledger::Job& job : std::span{jobs}.first(std::min(jobs.size(), shown_max)))
    say(fmt::format("job {}, {}, is {} at {}", job.id, cell(job.name), cell(job.status.state),
                    job.site));
  std::cerr << fmt::format("Cancel {} job(s)? [y/N] ", jobs.size());
  std::string answer;
  std::getline(std::cin, answer);
  answer = lower_case(trimmed(answer));
  if (answer != "y" && answer != "yes") throw Failure{Reason::invalid, "nothing was cancelled"};
}

int cancel(const Arguments& arguments) {
  JobFilter filter{arguments, SystemClock{}.now()};
  std::vector<JobName> names = names_unless_filtered(arguments, filter);
  auto connection = connect(arguments);
  if (filter.is_given()) {
    filter.leave_out_ended();
    const auto jobs = filter.newest(connection);
    if (jobs.empty()) print("No open job matches.\n");
    if (!jobs.empty() && !arguments.has("--yes") && isatty(STDIN_FILENO) == 1) ask_first(jobs);
    // The newest go first, so that none starts because the job that it waited for has ended.
    for (const ledger::Job& job : std::views::reverse(jobs)) names.push_back({job.id});
  }
  return for_each_job(connection, names, "cancel",
                      [](ledger::Client& client, const JobName& name) -> Result<std::string> {
                        const auto state = ask_to_cancel(client, name);
                        if (!state) return fail(state.error());
                        if (*state == JobState::cancelled) return "is cancelled";
                        return is_final(*state)
                                   ? fmt::format("has already ended as {}", name_of(*state))
                                   : "is being cancelled";
                      });
}

template <bool on_hold>
int set_hold(const Arguments& arguments) {
  const std::vector<JobName> names = names_in(arguments);
  auto connection = connect(arguments);
  return for_each_job(
      connection, names, on_hold ? "hold" : "release",
      [](ledger::Client& client, const JobName& name) -> Result<std::string> {
        if (name.task)
          return fail(Reason::invalid, "a hold is for a whole array", "name it as " + name.id);
        if (const auto job = client.set_hold(name.id, on_hold); !job) return fail(job.error());
        return on_hold ? "is being held; what starts before the site hears of it runs on"
                       : "is released";
      });
}

}  // namespace

Command cancel_command() {
  return {.name = "cancel",
          .summary = "Cancel jobs; what they have used is still charged",
          .parameters = with_job_filters(
              {{optional_word_list, "ID", "The jobs, or 12_7 for a task"},
               {flag, "--yes", "Do not ask before cancelling what filters pick", "", 'y'}}),
          .example = "spillway cancel 12 13_7",
          .run = cancel,
          .details = "Give ids or filters. With filters it asks first, on a terminal."};
}

Command hold_command() {
  return {.name = "hold",
          .summary = "Keep jobs from starting, until they are released",
          .parameters = with_connection({{word_list, "ID", "The jobs"}}),
          .example = "spillway hold 12",
          .run = set_hold<true>};
}

Command release_command() {
  return {.name = "release",
          .summary = "Let held jobs start",
          .parameters = with_connection({{word_list, "ID", "The jobs"}}),
          .example = "spillway release 12",
          .run = set_hold<false>};
}

}  // namespace spillway::cli

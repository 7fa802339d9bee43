// spillway cancel, hold and release
#include <fmt/core.h>

#include "cli/framework/retry.hpp"
#include "cli/jobs/commands.hpp"
#include "cli/jobs/job_name.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

// `act` returns the line to print. One job's error does not stop the others.
template <class Act>
int for_each_job(const Arguments& arguments, std::string_view verb, Act act) {
  std::vector<JobName> names;
  for (const std::string& text : arguments.all("ID")) names.push_back(must(parse_job_name(text)));
  auto client = connect(arguments);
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

int cancel(const Arguments& arguments) {
  return for_each_job(
      arguments, "cancel", [](ledger::Client& client, const JobName& name) -> Result<std::string> {
        const auto state = ask_to_cancel(client, name);
        if (!state) return fail(state.error());
        if (*state == JobState::cancelled) return "is cancelled";
        return is_final(*state) ? fmt::format("has already ended as {}", name_of(*state))
                                : "is being cancelled";
      });
}

template <bool on_hold>
int set_hold(const Arguments& arguments) {
  return for_each_job(
      arguments, on_hold ? "hold" : "release",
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
          .parameters = with_connection({{word_list, "ID", "The jobs, or 12_7 for a task"}}),
          .example = "spillway cancel 12 13_7",
          .run = cancel};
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

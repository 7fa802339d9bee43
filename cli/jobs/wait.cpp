// spillway wait
#include "cli/jobs/wait.hpp"

#include <fmt/core.h>

#include "cli/framework/retry.hpp"
#include "cli/jobs/commands.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

constexpr Seconds long_poll{25};
constexpr Seconds waiting_poll{10};  // After this, a job that has not started says why.

int wait_for_job(const Arguments& arguments) {
  const JobName name = must(parse_job_name(arguments.get("ID")));
  auto client = connect(arguments);
  return await_job(client, name, arguments.has("--json"));
}

}  // namespace

int exit_status_of(const Status& status) {
  if (status.state == JobState::completed) return 0;
  return status.exit_code > 0 && status.exit_code <= 255 ? static_cast<int>(*status.exit_code) : 1;
}

int await_job(ledger::Client& client, const JobName& name, bool json) {
  const std::string id = to_string(name);
  Retry retry = Retry::lasting();
  Pace pace;
  Status status;
  Explanation told;
  const auto began = std::chrono::steady_clock::now();
  // The first call does not linger, so that an outage during it cannot pass for a wrong address.
  for (Seconds wait{}; !is_final(status.state);
       wait = is_before_start(status.state) ? waiting_poll : long_poll) {
    pace.wait();
    if (name.task) {
      const auto task = must(retry([&] { return client.task(name.id, *name.task, wait); }));
      status = task.status.status;
      if (json && is_final(status.state)) print_json(NamedTask{id, task});
    } else {
      const auto job = must(retry([&] { return client.job(id, wait); }));
      status = job.status;
      if (json && is_final(status.state)) print_json(job);
    }
    if (!is_before_start(status.state) || !status.explanation() || status.explanation() == told ||
        std::chrono::steady_clock::now() - began < waiting_poll)
      continue;
    told = status.explanation();
    say(fmt::format("job {} is {}: {}", id, name_of(status.state), status.reason));
  }
  if (status.state != JobState::completed) {
    say(fmt::format("job {} ended as {}{}{}", id, name_of(status.state),
                    status.exit_code ? fmt::format(", with exit code {}", *status.exit_code) : "",
                    status.reason.empty() ? "" : ": " + status.reason));
  }
  return exit_status_of(status);
}

Command wait_command() {
  return {.name = "wait",
          .summary = "Wait for a job's end",
          .parameters = with_connection({{word, "ID", "A job, or 12_7 for a task"}, json_flag()}),
          .example = "spillway wait 12 && spillway logs 12",
          .run = wait_for_job,
          .details =
              "Exits 0 if the job completed; else with its exit code, or 1 if that is 0 "
              "or unknown."};
}

}  // namespace spillway::cli

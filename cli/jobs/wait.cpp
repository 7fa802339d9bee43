// spillway wait
#include "cli/jobs/wait.hpp"

#include <fmt/core.h>

#include "adapters/loop/loop.hpp"
#include "cli/framework/retry.hpp"
#include "cli/jobs/commands.hpp"
#include "cli/jobs/job_filter.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

constexpr Seconds long_poll{15};
constexpr Seconds waiting_poll{10};  // After this, a job that has not started says why.

struct Awaited {
  ledger::Job job;
  std::optional<NamedTask> task;

  [[nodiscard]] const Status& status() const {
    return task ? task->task.status.status : job.status;
  }
};
void describe(Json& json, Awaited& awaited) {
  awaited.task ? describe(json, *awaited.task) : describe(json, awaited.job);
}

Awaited look_at(ledger::Client& client, Retry& retry, const JobName& name, Seconds wait) {
  Awaited seen;
  if (name.task) {
    seen.task = {to_string(name),
                 must(retry([&] { return client.task(name.id, *name.task, wait); }))};
    if (is_final(seen.status().state)) return seen;
  }
  seen.job = must(retry([&] { return client.job(name.id, name.task ? Seconds{} : wait); }));
  return seen;
}

Awaited await_end(ledger::Client& client, const JobName& name) {
  const std::string id = to_string(name);
  Retry retry = Retry::lasting();
  Pace pace;
  Explanation told;
  bool had_trouble = false;
  const auto began = std::chrono::steady_clock::now();
  // The first call does not linger, so that an outage during it cannot pass for a wrong address.
  for (Seconds wait{};;) {
    pace.wait();
    Awaited seen = look_at(client, retry, name, wait);
    const Status& status = seen.status();
    if (is_final(status.state)) return seen;
    wait = is_before_start(status.state) ? waiting_poll : long_poll;
    const std::string& trouble = seen.job.site_trouble;
    if (had_trouble == trouble.empty()) {
      had_trouble = !had_trouble;
      say(had_trouble ? fmt::format("job {} is {}, and {}", id, name_of(status.state), trouble)
                      : fmt::format("job {} is at site '{}', which works", id, seen.job.site));
    }
    if (!is_before_start(status.state) || !status.explanation() || status.explanation() == told ||
        std::chrono::steady_clock::now() - began < waiting_poll)
      continue;
    told = status.explanation();
    say(fmt::format("job {} is {}: {}", id, name_of(status.state), status.reason));
  }
}

int report_end(const JobName& name, const Status& status) {
  if (status.state != JobState::completed) {
    say(fmt::format("job {} ended as {}{}{}", to_string(name), name_of(status.state),
                    status.exit_code ? fmt::format(", with exit code {}", *status.exit_code) : "",
                    status.reason.empty() ? "" : ": " + status.reason));
  }
  return exit_status_of(status);
}

int wait_for_jobs(const Arguments& arguments) {
  const JobFilter filter{arguments, SystemClock{}.now()};
  std::vector<JobName> names = names_unless_filtered(arguments, filter);
  const bool json = arguments.has("--json");
  auto client = connect(arguments);
  if (names.size() == 1) return await_job(client, names.front(), json);
  // A mistyped id should not show only once the others have ended.
  for (const JobName& name : names) must(Retry::lasting()([&] { return client.job(name.id); }));
  if (filter.is_given()) {
    for (const ledger::Job& job : filter.newest(client)) names.push_back({job.id});
  }
  if (names.empty() && !arguments.has("--open"))
    throw Failure{Reason::not_found, "no job matches", "`spillway jobs` takes the same filters"};
  JsonArray array;
  int exit_status = 0;
  for (const JobName& name : names) {
    const Awaited ended = await_end(client, name);
    if (json) array.add(ended);
    const int own = report_end(name, ended.status());
    if (exit_status == 0) exit_status = own;
  }
  if (json) array.close();
  return exit_status;
}

}  // namespace

int exit_status_of(const Status& status) {
  if (status.state == JobState::completed) return 0;
  return status.exit_code > 0 && status.exit_code <= 255 ? static_cast<int>(*status.exit_code) : 1;
}

int await_job(ledger::Client& client, const JobName& name, bool json) {
  const Awaited ended = await_end(client, name);
  if (json) print_json(ended);
  return report_end(name, ended.status());
}

Command wait_command() {
  return {
      .name = "wait",
      .summary = "Wait until jobs have ended",
      .parameters = with_job_filters(
          {{optional_word_list, "ID", "The jobs, or 12_7 for a task"}, json_flag()}),
      .example = "spillway wait 12 && spillway logs 12",
      .run = wait_for_jobs,
      .details =
          "Give ids or filters. It exits 0 if all completed. Else it exits with the code of the\n"
          "first that did not, or with 1 if that is 0 or unknown."};
}

}  // namespace spillway::cli

#include "cli/job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"

namespace spillway::cli {
namespace {

constexpr Seconds long_poll{25};

}  // namespace

Result<JobName> parse_job_name(std::string_view text) {
  const std::string_view id = text.substr(0, text.find('_'));
  const auto number = parse_integer(id);
  const auto task = id == text ? std::nullopt : parse_integer(text.substr(id.size() + 1));
  if (number >= 0 && (id == text || task >= 0)) return JobName{std::to_string(*number), task};
  return fail(Reason::invalid, fmt::format("{} is not a job's id", in_quotes(text)),
              "write the number that `spillway jobs` shows, or 12_7 for task 7 of job 12");
}

void require_task(const ledger::Job& job, TaskIndex task) {
  if (!job.array) {
    throw Failure{Reason::not_found, fmt::format("job {} is not an array", job.id),
                  fmt::format("name it as {}", job.id)};
  }
  if (!std::ranges::binary_search(must(parse_indexes(job.array->indexes)), task)) {
    throw Failure{Reason::not_found, fmt::format("job {} has no task {}", job.id, task),
                  "its tasks are " + in_quotes(job.array->indexes)};
  }
}

ledger::Task find_task(ledger::Client& client, const ledger::Job& job, TaskIndex task) {
  require_task(job, task);
  for (std::optional<std::string> after = ""; after;) {
    const auto page = must(client.tasks(job.id, *after));
    for (const ledger::Task& each : page.items) {
      if (each.status.task == task) return each;
    }
    after = page.next;
  }
  throw Failure{Reason::internal,
                fmt::format("the ledger lists no task {} of job {}", task, job.id)};
}

int exit_status_of(const Status& status) {
  if (status.state == JobState::completed) return 0;
  return status.exit_code > 0 && status.exit_code <= 255 ? static_cast<int>(*status.exit_code) : 1;
}

int await_job(ledger::Client& client, const std::string& id, bool json) {
  Patience patience = Patience::lasting();
  Pace pace;
  // The first call does not linger, so that an outage during it cannot pass for a wrong address.
  auto job = must(patience([&] { return client.job(id); }));
  while (!is_final(job.status.state)) {
    pace.wait();
    job = must(patience([&] { return client.job(id, long_poll); }));
  }
  const Status& status = job.status;
  if (json) print_json(job);
  if (status.state != JobState::completed) {
    say(fmt::format("job {} ended as {}{}{}", id, name_of(status.state),
                    status.exit_code ? fmt::format(", with exit code {}", *status.exit_code) : "",
                    status.reason.empty() ? "" : ": " + status.reason));
  }
  return exit_status_of(status);
}

}  // namespace spillway::cli

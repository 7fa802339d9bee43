#include "cli/job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"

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

std::string to_string(const JobName& name) {
  return name.task ? fmt::format("{}_{}", name.id, *name.task) : name.id;
}

void describe(Json& json, NamedTask& shown) {
  json.field("id", shown.id);
  describe(json, shown.task);
}

int exit_status_of(const Status& status) {
  if (status.state == JobState::completed) return 0;
  return status.exit_code > 0 && status.exit_code <= 255 ? static_cast<int>(*status.exit_code) : 1;
}

int await_job(ledger::Client& client, const JobName& name, bool json) {
  const std::string id = to_string(name);
  Patience patience = Patience::lasting();
  Pace pace;
  Status status;
  // The first call does not linger, so that an outage during it cannot pass for a wrong address.
  for (Seconds wait{}; !is_final(status.state); wait = long_poll) {
    pace.wait();
    if (name.task) {
      const auto task = must(patience([&] { return client.task(name.id, *name.task, wait); }));
      status = task.status.status;
      if (json && is_final(status.state)) print_json(NamedTask{id, task});
    } else {
      const auto job = must(patience([&] { return client.job(id, wait); }));
      status = job.status;
      if (json && is_final(status.state)) print_json(job);
    }
  }
  if (status.state != JobState::completed) {
    say(fmt::format("job {} ended as {}{}{}", id, name_of(status.state),
                    status.exit_code ? fmt::format(", with exit code {}", *status.exit_code) : "",
                    status.reason.empty() ? "" : ": " + status.reason));
  }
  return exit_status_of(status);
}

}  // namespace spillway::cli

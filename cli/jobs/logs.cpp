// spillway logs
#include "cli/jobs/logs.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "cli/framework/retry.hpp"
#include "cli/jobs/commands.hpp"
#include "core/base/input_limits.hpp"

namespace spillway::cli {
namespace {

using std::chrono::steady_clock;

constexpr Seconds delivery_wait{15};  // For the site's next bytes, before the log counts as late.
constexpr Seconds follow_poll{2};     // Also how long the other stream's news may lie unread.

// Copies one of a task's logs to the same stream here.
class LogCopy {
 public:
  LogCopy(ledger::Client& client, Retry& retry, const JobName& name, Stream stream)
      : client_(&client),
        retry_(&retry),
        name_(&name),
        stream_(stream),
        to_terminal_(isatty(stream == Stream::out ? STDOUT_FILENO : STDERR_FILENO) == 1) {}

  // Copies all that the ledger has, and says whether there was any.
  bool copy(Seconds wait) {
    const std::int64_t start = offset_;
    do {
      last_ = must((*retry_)([&] {
        return client_->log(name_->id, name_->task.value_or(0), stream_, offset_, wait);
      }));
      offset_ += std::ssize(last_.data.data);
      write(to_terminal_ ? filter_.add(last_.data.data) : last_.data.data);
    } while (last_.more);
    return offset_ > start;
  }

  // Copies until the log is complete or, while the task runs, up to date.
  bool catch_up(bool task_ended) {
    Pace pace;
    Seconds wait{};  // The ledger may have it all already.
    for (auto deadline = steady_clock::now() + delivery_wait; steady_clock::now() < deadline;) {
      pace.wait();
      if (copy(std::exchange(wait, follow_poll))) deadline = steady_clock::now() + delivery_wait;
      if (last_.complete || (last_.fresh && !task_ended)) return true;
    }
    return false;
  }

  [[nodiscard]] const ledger::Log& last() const { return last_; }

 private:
  void write(const std::string& bytes) const {
    if (stream_ == Stream::out) {
      print(bytes);
      flush();
    } else if (std::fwrite(bytes.data(), 1, bytes.size(), stderr) != bytes.size()) {
      throw Failure{Reason::unavailable, "cannot write to standard error"};
    }
  }

  ledger::Client* client_;
  Retry* retry_;
  const JobName* name_;
  Stream stream_;
  bool to_terminal_;
  TerminalFilter filter_;
  std::int64_t offset_ = 0;
  ledger::Log last_;
};

void follow(LogCopy& out, LogCopy& err) {
  Pace pace;
  while (!out.last().complete || !err.last().complete) {
    pace.wait();
    if (!out.last().complete) out.copy(follow_poll);
    if (!err.last().complete) err.copy(out.last().complete ? follow_poll : Seconds{});
  }
}

void copy_once(LogCopy& out, LogCopy& err, const ledger::Job& job, JobState state) {
  if (is_before_start(state)) {
    // A requeued task has the output of its earlier runs.
    if (out.catch_up(false)) err.catch_up(false);
    say(fmt::format("the job is {}, not running; -f waits for its output", name_of(state)));
    return;
  }
  const bool out_done = out.catch_up(is_final(state));
  if (!out_done) err.copy({});
  if (out_done && err.catch_up(is_final(state))) return;
  throw Failure{Reason::unavailable,
                fmt::format("site '{}' has not delivered the whole log", job.site),
                "try again later, or wait for it with -f"};
}

void tell_if_cut_off(const LogCopy& out, const LogCopy& err) {
  if (out.last().truncated || err.last().truncated) {
    say(
        fmt::format("the log is cut off: it is over {} MiB, or its site has left the market; "
                    "`spillway get` fetches the whole file",
                    limits::log_bytes / limits::mib));
  }
}

int logs(const Arguments& arguments) {
  const JobName name = must(parse_job_name(arguments.get("ID")));
  const bool following = arguments.has("--follow");
  auto client = connect(arguments);
  Retry retry = following ? Retry::lasting() : Retry::brief();
  const auto job = must(retry([&] { return client.job(name.id); }));
  if (job.array && !name.task) {
    throw Failure{Reason::invalid,
                  fmt::format("job {} is an array, with a log for each task", name.id),
                  fmt::format("name one, such as {}_{}", name.id,
                              must(parse_indexes(job.array->indexes)).front())};
  }
  const Status status =
      name.task ? must(retry([&] { return client.task(name.id, *name.task); })).status.status
                : job.status;

  LogCopy out{client, retry, name, Stream::out};
  LogCopy err{client, retry, name, Stream::err};
  if (following) {
    follow(out, err);
  } else {
    copy_once(out, err, job, status.state);
  }
  tell_if_cut_off(out, err);
  return 0;
}

}  // namespace

void follow_logs(ledger::Client& client, const JobName& name) {
  Retry retry = Retry::lasting();
  LogCopy out{client, retry, name, Stream::out};
  LogCopy err{client, retry, name, Stream::err};
  follow(out, err);
  tell_if_cut_off(out, err);
}

Command logs_command() {
  using enum Parameter::Kind;
  return {.name = "logs",
          .summary = "Print a job's output",
          .parameters = with_connection({{word, "ID", "A job, or 12_7 for a task of an array"},
                                         {flag, "--follow", "Go on until the job ends", "", 'f'}}),
          .example = "spillway logs -f 12",
          .run = logs,
          .details = "A job's separate --error file is printed on standard error."};
}

}  // namespace spillway::cli

// spillway logs
#include "cli/jobs/logs.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "cli/jobs/commands.hpp"
#include "cli/jobs/log_reader.hpp"
#include "core/base/byte_sizes.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

using std::chrono::steady_clock;

constexpr Seconds delivery_wait{15};  // For the site's next bytes, before the log counts as late.
constexpr Seconds follow_poll{2};     // Also how long the other stream's news may lie unread.

// Copies one of a task's logs to the same stream here.
class LogCopy {
 public:
  LogCopy(ledger::Client& client, Retry& retry, const JobName& name, Stream stream)
      : reader_(client, retry, name, stream),
        to_terminal_(isatty(stream == Stream::out ? STDOUT_FILENO : STDERR_FILENO) == 1) {}

  // Copies all that the ledger has.
  void copy(Seconds wait) {
    do {
      if (const std::int64_t gap = reader_.read(wait).skipped; gap > 0) {
        write(at_line_start_ || !to_terminal_ ? "" : "\n");
        say(fmt::format("{} of the log are left out here; `spillway get` fetches the whole file",
                        format_bytes(gap)));
      }
      write(last().data.data);
    } while (last().more);
  }

  // Copies until the log is complete or, while the task runs, up to date.
  bool catch_up(bool task_ended) {
    Pace pace;
    Seconds wait{};  // The ledger may have it all already.
    for (auto deadline = steady_clock::now() + delivery_wait; steady_clock::now() < deadline;) {
      pace.wait();
      const std::int64_t known = last().size;
      copy(std::exchange(wait, follow_poll));
      if (last().size > known) deadline = steady_clock::now() + delivery_wait;
      if (last().complete || (last().fresh && !task_ended)) return true;
      if (last().site_offline) break;
    }
    return false;
  }

  void skip_all() { reader_.skip_all(); }
  void copy_last_lines(std::int64_t count) {
    const auto [text, follows_gap] = reader_.last_lines(count);
    if (follows_gap)
      say("the ledger has no more of the log's end than this; `spillway get` fetches the whole "
          "file");
    write(text);
  }
  [[nodiscard]] const ledger::Log& last() const { return reader_.last(); }

 private:
  void write(const std::string& data) {
    if (data.empty()) return;
    at_line_start_ = data.ends_with('\n');
    const std::string bytes = to_terminal_ ? filter_.add(data) : data;
    if (reader_.stream() == Stream::out) {
      print(bytes);
      flush();
    } else if (std::fwrite(bytes.data(), 1, bytes.size(), stderr) != bytes.size()) {
      throw Failure{Reason::unavailable, "cannot write to standard error"};
    }
  }

  LogReader reader_;
  bool to_terminal_;
  bool at_line_start_ = true;
  TerminalFilter filter_;
};

std::string how_far(const ledger::Log& log) {
  return log.received_at ? "this is what it had sent by " + to_rfc3339(*log.received_at)
                         : "it has sent none of it";
}

void follow(LogCopy& out, LogCopy& err) {
  Pace pace;
  bool was_offline = false;
  do {
    pace.wait();
    if (!out.last().complete || out.last().more) out.copy(follow_poll);
    if (!err.last().complete || err.last().more)
      err.copy(out.last().complete ? follow_poll : Seconds{});
    const bool is_offline = out.last().site_offline && !out.last().complete;
    if (is_offline && !was_offline)
      say(fmt::format("the log's site is offline, and {}; waiting for more", how_far(out.last())));
    was_offline = is_offline;
  } while (!out.last().complete || !err.last().complete);
}

bool catch_up(LogCopy& out, LogCopy& err, JobState state) {
  const bool out_done = out.catch_up(is_final(state));
  if (!out_done) err.copy({});
  return out_done && err.catch_up(is_final(state));
}

void tell_if_cut_off(const LogCopy& out, const LogCopy& err) {
  if (out.last().truncated || err.last().truncated) {
    say("the log is cut off: it is too long for the ledger, or its site has left the market; "
        "`spillway get` fetches the whole file");
  }
}

std::optional<std::int64_t> tail_of(const Arguments& arguments) {
  if (!arguments.has("--tail")) return std::nullopt;
  if (const auto lines = parse_integer(arguments.get("--tail")); lines >= 0) return lines;
  throw Failure{Reason::invalid, "--tail takes a number of lines", "write it as --tail 20"};
}

int logs(const Arguments& arguments) {
  const JobName name = must(parse_job_name(arguments.get("ID")));
  const bool following = arguments.has("--follow");
  const auto tail = tail_of(arguments);
  auto client = connect(arguments);
  Retry retry = following ? Retry::lasting() : Retry::brief();
  const auto job = must(retry([&] { return client.job(name.id); }));
  if (job.array && !name.task) {
    throw Failure{Reason::invalid,
                  fmt::format("job {} is an array, with a log for each task", name.id),
                  fmt::format("name one, such as {}_{}", name.id,
                              must(parse_indexes(job.array->indexes)).front())};
  }
  const JobState state =
      name.task ? must(retry([&] { return client.task(name.id, *name.task); })).status.status.state
                : job.status.state;

  LogCopy out{client, retry, name, Stream::out};
  LogCopy err{client, retry, name, Stream::err};
  if (tail) {
    out.skip_all();
    err.skip_all();
  }
  const bool is_whole = (following && !tail) || catch_up(out, err, state);
  if (tail) {
    out.copy_last_lines(*tail);
    err.copy_last_lines(*tail);
  }
  if (following) {
    follow(out, err);
  } else if (is_before_start(state)) {
    say(fmt::format("the job is {}, not running; -f waits for its output", name_of(state)));
  } else if (!is_whole) {
    throw Failure{
        Reason::unavailable,
        fmt::format("site '{}' {}has not delivered the whole log: {}", job.site,
                    out.last().site_offline ? "is offline, and " : "", how_far(out.last())),
        "try again later, or wait for it with -f"};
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
  return {
      .name = "logs",
      .summary = "Print a job's output",
      .parameters = with_connection({{word, "ID", "A job, or 12_7 for a task of an array"},
                                     {flag, "--follow", "Go on until the job ends", "", 'f'},
                                     {option, "--tail", "Start with its last lines", "N", 'n'}}),
      .example = "spillway logs -f --tail 20 12",
      .run = logs,
      .details = "A job's separate --error file is printed on standard error."};
}

}  // namespace spillway::cli

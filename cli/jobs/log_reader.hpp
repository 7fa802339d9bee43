// One of a task's logs, as the ledger has it.
#pragma once

#include "cli/framework/retry.hpp"
#include "cli/jobs/job_name.hpp"

namespace spillway::cli {

class LogReader {
 public:
  LogReader(ledger::Client& client, Retry& retry, JobName name, Stream stream)
      : client_(&client), retry_(&retry), name_(std::move(name)), stream_(stream) {}

  // Reads on, and lingers for up to `wait` if there is nothing yet. The data is in `last`.
  const ledger::Log& read(Seconds wait);
  [[nodiscard]] const ledger::Log& last() const { return last_; }
  [[nodiscard]] Stream stream() const { return stream_; }

  // From now on `read` brings only news of the log, and none of its bytes.
  void skip_all();
  // The last lines of what `last` tells of. Reading then goes on after them.
  struct Tail {
    std::string text;
    bool follows_gap = false;  // So it has fewer lines.
  };
  Tail last_lines(std::int64_t count);

 private:
  ledger::Client* client_;
  Retry* retry_;
  JobName name_;
  Stream stream_;
  std::int64_t offset_ = 0;
  ledger::Log last_;
};

// Where the last `count` lines start, or nothing if the first of them may start before the text.
std::optional<std::size_t> start_of_last_lines(std::string_view text, std::int64_t count);

}  // namespace spillway::cli

#include "cli/files/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "cli/framework/output.hpp"
#include "core/base/byte_sizes.hpp"

namespace spillway::cli {
namespace {

constexpr Millis first_after{500};
constexpr Millis terminal_interval{200};
constexpr Millis log_interval{5000};

}  // namespace

Progress::Progress(std::string doing, bool quiet)
    : doing_(std::move(doing)),
      quiet_(quiet),
      on_terminal_(isatty(STDERR_FILENO) == 1),
      began_(Time::clock::now()),
      next_(began_ + first_after) {}

Progress::~Progress() { clear(); }

void Progress::add(std::int64_t bytes) {
  done_ += bytes;
  const Time now = Time::clock::now();
  if (quiet_ || now < next_) return;
  next_ = now + (on_terminal_ ? terminal_interval : log_interval);
  const std::int64_t rate = done_ / std::chrono::ceil<Millis>(now - began_).count() * 1000;
  const std::string line = fmt::format("{}: {} of {}, {}/s", doing_, format_bytes(done_),
                                       format_bytes(total_), format_bytes(rate));
  if (!on_terminal_) return say(line);
  std::fputs(fmt::format("\r{}\x1b[K", line).c_str(), stderr);
  line_open_ = true;
}

void Progress::clear() {
  if (std::exchange(line_open_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace spillway::cli

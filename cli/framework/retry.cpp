#include "cli/framework/retry.hpp"

#include <algorithm>
#include <thread>

#include "cli/framework/output.hpp"

namespace spillway::cli {
namespace {

using std::chrono::steady_clock;

constexpr Millis pause_min{200};
constexpr Millis pause_max{3000};

}  // namespace

bool Retry::pause_after(const Error& error) {
  if (error.reason != Reason::unavailable) return false;
  if (!down_since_) down_since_ = steady_clock::now();
  const auto outage = std::chrono::duration_cast<Millis>(steady_clock::now() - *down_since_);
  if (outage >= (reached_ ? outage_max_ : first_outage_max_)) return false;
  if (!std::exchange(told_, true)) say(error.cause + "; trying again");
  std::this_thread::sleep_for(std::clamp(outage / 2, pause_min, pause_max));
  return true;
}

void Retry::answered() {
  reached_ = true;
  down_since_.reset();
}

void Pace::wait() {
  std::this_thread::sleep_until(next_);
  next_ = steady_clock::now() + pause_min;
}

}  // namespace spillway::cli

#include "daemon/state/outage.hpp"

#include <algorithm>

#include "adapters/log/log.hpp"

namespace spillway {

constexpr Millis first_pause{250};

void Outage::failed(const Error& error, Ticks now) {
  const bool fresh = !active();
  const bool other_kind = !fresh && error_->reason != error.reason;
  error_ = error;
  if (fresh) since_ = now;
  if (other_kind || (!logged_ && (!logged_at_ || now - *logged_at_ >= hush_))) {
    log::warn("{}", problem());
    logged_ = true;
    logged_at_ = now;
  }
  // Calls that were in flight together fail together, and count once.
  if (!fresh && now < retry_at_) return;
  pause_ = fresh ? first_pause : std::min(pause_ * 2, pause_max_);
  retry_at_ = now + pause_;
}

void Outage::recovered(Ticks now) {
  if (logged_) {
    log::info("{} is available again, after {} s", what_,
              std::chrono::round<Seconds>(now - since_).count());
  }
  logged_ = false;
  error_.reset();
}

std::string Outage::problem() const {
  return fmt::format("{} is unavailable, so work waits: {}", what_, to_string(*error_));
}

}  // namespace spillway

#include "adapters/loop/loop.hpp"

namespace spillway {

Timestamp SystemClock::now() const {
  return std::chrono::floor<Seconds>(std::chrono::system_clock::now());
}

Ticks SystemClock::ticks() const {
  return std::chrono::floor<Millis>(std::chrono::steady_clock::now().time_since_epoch());
}

void Loop::post(std::function<void()> event) {
  const std::scoped_lock lock(mutex_);
  events_.push_back(std::move(event));
  ready_.notify_one();
}

void Loop::run_ready(Millis timeout) {
  std::vector<std::function<void()>> events;
  {
    std::unique_lock lock(mutex_);
    ready_.wait_for(lock, timeout, [&] { return !events_.empty(); });
    events.swap(events_);
  }
  for (const auto& event : events) event();
}

Lane::Lane(Loop& loop, std::size_t width) : loop_(loop) {
  for (std::size_t thread = 0; thread < width; ++thread) {
    threads_.emplace_back([this, thread] { serve(thread); });
  }
}

Lane::~Lane() {
  const std::scoped_lock lock(mutex_);
  closing_ = true;
  ready_.notify_all();
}

void Lane::push(std::function<void(std::size_t)> work) {
  const std::scoped_lock lock(mutex_);
  work_.push_back(std::move(work));
  ready_.notify_one();
}

void Lane::serve(std::size_t thread) {
  std::unique_lock lock(mutex_);
  while (true) {
    ready_.wait(lock, [&] { return closing_ || !work_.empty(); });
    if (closing_) return;
    const auto work = std::move(work_.front());
    work_.pop_front();
    lock.unlock();
    work(thread);
    lock.lock();
  }
}

}  // namespace spillway

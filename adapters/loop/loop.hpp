// The daemon's one deciding thread, and the threads that wait on the outside world for it.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "core/base/reply.hpp"
#include "core/base/time.hpp"

namespace spillway {

class SystemClock final : public Clock {
 public:
  [[nodiscard]] Timestamp now() const override;
  [[nodiscard]] Ticks ticks() const override;
};

// Its queue is bounded by the commands in flight, since each posts one answer.
class Loop {
 public:
  // From any thread.
  void post(std::function<void()> event);

  // Waits up to `timeout` for an event, then runs all that there are.
  void run_ready(Millis timeout);

 private:
  std::mutex mutex_;
  std::condition_variable ready_;
  std::vector<std::function<void()>> events_;
};

// For a command that does one thing at a time. `call` must answer within its own deadline.
template <class T, class Call>
Result<T> await(Loop& loop, Call call) {
  std::optional<Result<T>> result;
  call(Reply<T>{[&](Result<T> answer) { result = std::move(answer); }});
  while (!result) loop.run_ready(Seconds{1});
  return std::move(*result);
}

// Runs blocking calls in order on `width` threads, and answers on the loop. Destroying it drops the
// calls that wait and joins those under way, so the owner must make those end first.
class Lane {
 public:
  Lane(Loop& loop, std::size_t width);
  ~Lane();

  // `call` is told which thread runs it, 0 to width - 1, so that each can keep its own connection.
  template <class T>
  void run(std::function<Result<T>(std::size_t thread)> call, Reply<T> reply) {
    push([this, call = std::move(call), reply = std::move(reply)](std::size_t thread) mutable {
      loop_.post([reply = std::move(reply), result = call(thread)]() mutable {
        reply(std::move(result));
      });
    });
  }

 private:
  void push(std::function<void(std::size_t)> work);
  void serve(std::size_t thread);

  Loop& loop_;
  std::mutex mutex_;
  std::condition_variable ready_;
  std::deque<std::function<void(std::size_t)>> work_;
  bool closing_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace spillway

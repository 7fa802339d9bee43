// Calls to children of one kind.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <stop_token>

#include "adapters/loop/loop.hpp"
#include "adapters/process/channel.hpp"
#include "adapters/process/launcher.hpp"

namespace spillway {

struct PoolPlan {
  std::string role;
  std::string subject;
  std::size_t width = 1;  // Calls in flight, each in a child of its own. One keeps them in order.
  Millis deadline{};      // For a call to get its turn, and as long again for its answer.
  std::size_t answer_bytes = 0;
  // Words the failure of a child, from what it did ("ended") and the last that it printed.
  std::function<Error(const std::string& what, const std::string& output)> explain;
  Millis idle_after = Seconds{30};
  std::size_t calls_per_child = 10'000;  // It bounds whatever libslurm or an NSS module leaks.
  bool keep_one = false;  // The last child never retires, so that no call waits for a start.
};

// A child and its thread exist only while there are calls. A child is replaced after any error, so
// the next call starts from fresh settings, groups and connections.
class Pool {
 public:
  Pool(Loop& loop, const Launcher& launcher, PoolPlan plan)
      : loop_(loop), launcher_(launcher), plan_(std::move(plan)) {}
  ~Pool();  // Drops all calls, and waits for no child.

  template <class Argument, class Value>
  void call(Call<Argument, Value> which, Argument argument,
            std::type_identity_t<Reply<Value>> reply) {
    start<Value>(
        which.name, [which, kept = std::move(argument)]() mutable { return which.encode(kept); },
        [this](const std::string& answer) { return decode<Value>(answer); }, std::move(reply));
  }

  // `read` makes a value of the answer, or an error.
  template <class Value, class Read>
  void call(RawCall which, std::string argument, Read read, Reply<Value> reply) {
    start<Value>(
        which.name, [kept = std::move(argument)]() mutable { return std::move(kept); },
        std::move(read), std::move(reply));
  }

 private:
  struct Work {
    std::string_view name;
    std::function<std::string()> encode;
    std::function<bool(Result<std::string>)> finish;  // False for an error.
    Deadline turn_by;
  };

  template <class Value, class Read>
  void start(std::string_view name, std::function<std::string()> encode, Read read,
             Reply<Value> reply) {
    Work work{.name = name,
              .encode = std::move(encode),
              .turn_by = Deadline::clock::now() + plan_.deadline};
    work.finish = [this, read = std::move(read),
                   reply = std::move(reply)](Result<std::string> answer) mutable {
      Result<Value> result =
          answer ? read(std::move(*answer)) : Result<Value>{fail(answer.error())};
      const bool passed = result.has_value();
      loop_.post([stop = stop_.get_token(), answer_to = std::move(reply),
                  value = std::move(result)]() mutable {
        if (!stop.stop_requested()) answer_to(std::move(value));
      });
      return passed;
    };
    push(std::move(work));
  }

  template <class Value>
  [[nodiscard]] Result<Value> decode(std::string_view text) const {
    auto outcome = from_json<Outcome<Value>>(text);
    if (!outcome) return fail(plan_.explain("gave a bad answer", outcome.error().cause));
    if (outcome->error) return fail(std::move(*outcome->error));
    if constexpr (std::is_void_v<Value>) {
      return {};
    } else {
      return std::move(*outcome->value);
    }
  }

  void push(Work work);
  std::optional<Work> next();
  void serve();
  Result<std::string> ask(std::optional<Child>& child, const Work& work) const;

  Loop& loop_;
  const Launcher& launcher_;
  const PoolPlan plan_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Work> waiting_;
  std::size_t threads_ = 0;
  std::size_t idle_ = 0;
};

}  // namespace spillway

#include "adapters/process/pool.hpp"

#include <sys/socket.h>

#include <thread>

namespace spillway {
namespace {

constexpr std::size_t waiting_calls = 100'000;

}  // namespace

Pool::~Pool() {
  stop_.request_stop();
  std::unique_lock lock(mutex_);
  changed_.notify_all();
  changed_.wait(lock, [&] { return threads_ == 0; });
}

void Pool::push(Work work) {
  const std::scoped_lock lock(mutex_);
  if (waiting_.size() >= waiting_calls) {
    work.finish(fail(plan_.explain("has too many calls waiting", "")));
    return;
  }
  waiting_.push_back(std::move(work));
  if (waiting_.size() > idle_ && threads_ < plan_.width) {
    ++threads_;
    std::thread([this] { serve(); }).detach();
  }
  changed_.notify_one();
}

// With no work it retires the calling thread, which must not touch the pool again.
std::optional<Pool::Work> Pool::next() {
  std::unique_lock lock(mutex_);
  ++idle_;
  const auto called = [&] { return stop_.stop_requested() || !waiting_.empty(); };
  if (!changed_.wait_for(lock, plan_.idle_after, called) && plan_.keep_one && threads_ == 1) {
    changed_.wait(lock, called);
  }
  --idle_;
  if (stop_.stop_requested() || waiting_.empty()) {
    --threads_;
    changed_.notify_all();
    return std::nullopt;
  }
  Work work = std::move(waiting_.front());
  waiting_.pop_front();
  return work;
}

void Pool::serve() {
  std::optional<Child> child;
  std::int64_t generation = 0;
  std::size_t calls = 0;
  while (const auto work = next()) {
    if (const auto now = launcher_.generation(); std::exchange(generation, now) != now)
      child.reset();
    calls = child ? calls + 1 : 1;
    if (!work->finish(ask(child, *work)) || calls >= plan_.calls_per_child) child.reset();
  }
}

Result<std::string> Pool::ask(std::optional<Child>& child, const Work& work) const {
  const Deadline now = Deadline::clock::now();
  if (now > work.turn_by) return fail(plan_.explain("is held up by earlier calls", ""));
  // Input between calls means that the child has died.
  if (!child || has_input(child->socket.get(), now)) {
    auto started = launcher_.launch({plan_.role, plan_.subject, std::string{work.name}});
    if (!started) return fail(started.error());
    child = std::move(*started);
  }
  const int socket = child->socket.get();
  const std::stop_callback interrupt(stop_.get_token(), [=] { shutdown(socket, SHUT_RDWR); });
  const Deadline deadline = now + plan_.deadline;
  auto sent = send_frame(socket, work.name, deadline);
  if (sent) sent = send_frame(socket, work.encode(), deadline);
  auto answer = sent ? receive_frame(socket, plan_.answer_bytes, deadline) : fail(sent.error());
  if (!answer) return fail(plan_.explain(answer.error().cause, tail_of(child->output.get())));
  return answer;
}

}  // namespace spillway

// Takes each attempt of an admitted job from the journal through the workspace into Slurm.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "daemon/admission/admission.hpp"

namespace spillway {

class Dispatcher {
 public:
  using IsOpen = std::function<bool(const std::string& market)>;
  using IsExpired = std::function<bool(const Job&)>;

  Dispatcher(Context& context, IsOpen is_open, IsExpired is_expired)
      : context_(context),
        is_open_(std::move(is_open)),
        is_expired_(std::move(is_expired)),
        admission_(context, {[this](const QueueKey& queue) { return may_send(queue); },
                             [this](const Digest& digest) { return let_in(digest); }}) {}

  Admission& admission() { return admission_; }

  // Inside the step's transaction: `consider` each touched job, then `dispatch`, then `explain`
  // each.

  void consider(Job& job);
  void dispatch();
  void explain(Job& job);

  // After a commit, which is what lets a new attempt leave the daemon.
  void act();

  // While this holds, each reply would otherwise cost a commit. First attempts need none to go on.
  [[nodiscard]] bool is_busy() const;
  void submit_first_attempts();

  [[nodiscard]] std::vector<std::string> problems() const;

 private:
  // Holds back a queue that Slurm or the workspace is refusing, and lets one job try now and then.
  struct Gate {
    Outage outage;
    std::string for_tenant;
  };

  bool may_send(const QueueKey& queue);
  Job* let_in(const Digest& digest);
  void begin_attempt(Job& job);
  void prepare(Job& job);
  void submit(Job& job);
  void take_answer(Job& job, const SubmitAnswer& answer);
  void land(Job& job);
  void withdraw(Job& job);
  void hold_back(Job& job, const Error& error, std::string for_tenant);

  Context& context_;
  IsOpen is_open_;
  IsExpired is_expired_;
  Admission admission_;
  std::map<QueueKey, Gate> gates_;
  std::set<Digest> ready_;      // Active jobs that need an attempt.
  std::deque<Digest> flights_;  // Oldest first.
  std::map<QueueKey, std::size_t> flights_by_queue_;
  std::set<Digest> to_rotate_;
  std::size_t submitting_ = 0;
};

}  // namespace spillway

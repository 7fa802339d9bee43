// Admits waiting jobs within the site's limit, and takes each attempt from the journal through the
// workspace into Slurm.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "daemon/context.hpp"

namespace spillway {

class Dispatcher {
 public:
  using IsOpen = std::function<bool(const std::string& market)>;
  using IsExpired = std::function<bool(const Job&)>;

  Dispatcher(Context& context, IsOpen is_open, IsExpired is_expired)
      : context_(context), is_open_(std::move(is_open)), is_expired_(std::move(is_expired)) {}

  // Inside the step's transaction: `consider` each touched job, then `dispatch`, then `explain`
  // each.
  void reload_queues();
  void consider(Job& job);
  void dispatch();
  void explain(Job& job);

  // After a commit, which is what lets a new attempt leave the daemon.
  void act();

  [[nodiscard]] std::vector<std::string> problems() const;

 private:
  // Holds back a queue that Slurm or the workspace is refusing, and lets one job try now and then.
  struct Gate {
    Outage outage;
    std::string for_tenant;
  };

  bool may_send(const QueueKey& queue);
  void admit();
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
  std::set<QueueKey> queues_;  // Those that may have waiting jobs.
  std::map<QueueKey, Gate> gates_;
  std::set<Digest> ready_;      // Active jobs that need an attempt.
  std::deque<Digest> flights_;  // Oldest first.
  std::map<QueueKey, std::size_t> flights_by_queue_;
  std::set<Digest> to_rotate_;
  std::size_t submitting_ = 0;
};

}  // namespace spillway

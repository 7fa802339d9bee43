// Takes each attempt of an admitted job from the journal through the workspace into Slurm.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "daemon/admission/admission.hpp"
#include "daemon/market/market_links.hpp"

namespace spillway {

class Dispatcher {
 public:
  Dispatcher(const Clock& clock, Journal& journal, Scheduler& scheduler, Workspace& workspace,
             std::function<std::string()> random_token, const Site& site, SlurmView& slurm,
             JobTable& jobs, AuditLog& audit, const MarketLinks& markets, const Closures& closures)
      : clock_(clock),
        journal_(journal),
        scheduler_(scheduler),
        workspace_(workspace),
        random_token_(std::move(random_token)),
        site_(site),
        slurm_(slurm),
        jobs_(jobs),
        audit_(audit),
        markets_(markets),
        closures_(closures) {}

  // Inside the step's transaction: `consider` each touched job, `retry` those that need another
  // attempt, let admission `begin_attempt` for new ones, and then `explain` each delay.
  void consider(Job& job);
  void retry();
  [[nodiscard]] bool may_send(const QueueKey& queue) const;
  void begin_attempt(Job& job);
  void explain(Job& job, const Admission& admission) const;

  // After a commit, which is what lets a new attempt leave the daemon.
  void act();

  // While this holds, each reply would otherwise cost a commit. First attempts need none to go on.
  [[nodiscard]] bool is_busy() const;
  void submit_first_attempts();

  [[nodiscard]] std::vector<std::string> problems(const Admission& admission) const;

 private:
  // Holds back a queue that Slurm or the workspace is refusing, and lets one job try now and then.
  struct Gate {
    Outage outage;
    Explanation for_tenant;
  };

  [[nodiscard]] bool may_prepare(const Job& job) const;
  [[nodiscard]] bool may_submit() const;
  void prepare(const Job& job);
  void submit(const Job& job);
  void take_answer(Job& job, const SubmitAnswer& answer);
  void end_flight(Job& job);
  void withdraw(Job& job);
  void tell_of_avoided_nodes(const Job& job);
  void hold_back(Job& job, const Error& error, Explanation for_tenant);

  const Clock& clock_;
  Journal& journal_;
  Scheduler& scheduler_;
  Workspace& workspace_;
  std::function<std::string()> random_token_;
  const Site& site_;
  SlurmView& slurm_;
  JobTable& jobs_;
  AuditLog& audit_;
  const MarketLinks& markets_;
  const Closures& closures_;
  std::map<QueueKey, Gate> gates_;
  std::set<Digest> ready_;      // Active jobs that need an attempt.
  std::deque<Digest> flights_;  // Oldest first.
  std::map<QueueKey, std::size_t> flights_by_queue_;
  std::set<Digest> to_rotate_;
  std::set<std::string> large_scripts_;  // The tenants that have one on its way to the workspace.
  std::size_t submitting_ = 0;
};

}  // namespace spillway

// Carries a job's proposed amendment through the site's limits and into Slurm, or refuses it.
//
// A change of time or name is one update, which is safe to repeat. Any other is made while Slurm is
// barred from starting the job, and the bar is lifted only once the verdict is in the journal.
#pragma once

#include <map>

#include "daemon/admission/admission.hpp"
#include "daemon/market/market_links.hpp"

namespace spillway {

class Amender {
 public:
  Amender(const Clock& clock, Scheduler& scheduler, const Site& site, SlurmView& slurm,
          JobTable& jobs, AuditLog& audit, MarketLinks& markets, const Closures& closures,
          Admission& admission)
      : clock_(clock),
        scheduler_(scheduler),
        site_(site),
        slurm_(slurm),
        jobs_(jobs),
        audit_(audit),
        markets_(markets),
        closures_(closures),
        admission_(admission) {}

  // Inside the step's transaction. `report` belongs before the job's meters are read, and says
  // what has been decided.
  void review(Job& job, bool knows_all_use);
  void report(Job& job);

  void act();

 private:
  // How far the order to Slurm has got. A new process simply sends it again.
  struct Order {
    std::int64_t after_census = 0;
    std::int64_t after_view = 0;
    Ticks next_try_at{};
    bool is_under_way = false;
    bool may_have_landed = false;
    std::optional<ChangeAnswer> answer;
    Timestamp sent_under;  // The controller's start.
    Timestamp answered_at;
  };

  void admit(Job& job, Order& order);
  [[nodiscard]] Explanation objection_to(const Job& job, const Job& after) const;
  void follow(Job& job, Order& order);
  void send(const Job& job, Order& order);
  [[nodiscard]] Change change_for(const Job& job) const;

  const Clock& clock_;
  Scheduler& scheduler_;
  const Site& site_;
  SlurmView& slurm_;
  JobTable& jobs_;
  AuditLog& audit_;
  MarketLinks& markets_;
  const Closures& closures_;
  Admission& admission_;
  std::map<Digest, Order> orders_;
  std::pair<std::int64_t, std::int64_t> reviewed_at_;  // The census and the view.
};

}  // namespace spillway

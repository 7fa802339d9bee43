// Keeps a job out of Slurm, or its tasks held there, until it may start: its dependencies are met,
// its time has come, it could end in time, its inputs are in place and its tenant does not hold it.
#pragma once

#include "daemon/admission/closures.hpp"
#include "daemon/job/dependency.hpp"
#include "daemon/state/job_table.hpp"
#include "daemon/state/site.hpp"

namespace spillway {

// All of it belongs inside the step's transaction.
class StartConditions {
 public:
  StartConditions(const Clock& clock, Journal& journal, const Site& site, JobTable& jobs,
                  const Closures& closures)
      : clock_(clock), journal_(journal), site_(site), jobs_(jobs), closures_(closures) {}

  // Loads the jobs for which something may have changed.
  void wake();
  void review(Job& job);
  // After the touched jobs are saved.
  void pass_on_news();

  [[nodiscard]] bool has_work() const { return more_work_; }

 private:
  void check_dependencies(Job& job);
  Explanation check_fit(Job& job);
  Explanation check_length(const Job& job);
  void look_for_if_lost(const Job& dependent, const Job& precedent);
  const Job& precedent_of(const Job& job, std::size_t at);
  Standing singleton_standing(const Job& job);

  const Clock& clock_;
  Journal& journal_;
  const Site& site_;
  JobTable& jobs_;
  const Closures& closures_;
  std::map<Digest, Job> on_disk_;  // Read in this step.
  bool more_work_ = false;
};

}  // namespace spillway

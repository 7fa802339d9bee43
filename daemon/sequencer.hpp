// Keeps a job out of Slurm, or its tasks held there, until it may start: its dependencies are met,
// its time has come, its inputs are in place and its tenant does not hold it.
#pragma once

#include "daemon/context.hpp"
#include "daemon/job/dependency.hpp"

namespace spillway {

inline constexpr const char* recalled_by_operator = "the site's operator cancelled it";

// All of it belongs inside the step's transaction.
class Sequencer {
 public:
  explicit Sequencer(Context& context) : context_(context), journal_(context.ports.journal) {}

  // Loads the jobs for which something may have changed.
  void wake();
  void review(Job& job);
  // After the touched jobs are saved.
  void pass_on_news();

  [[nodiscard]] bool has_work() const { return more_work_; }

 private:
  void check_dependencies(Job& job);
  const Job& precedent_of(const Job& job, std::size_t at);
  Standing singleton_standing(const Job& job);

  Context& context_;
  Journal& journal_;
  std::map<Digest, Job> on_disk_;  // Read in this step.
  bool more_work_ = false;
};

}  // namespace spillway

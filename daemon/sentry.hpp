// Finds the jobs that a tenant has put into Slurm past the market, as by calling the real sbatch
// from a job. They would run unpaid and beyond every limit.
#pragma once

#include <set>

#include "daemon/context.hpp"

namespace spillway {

class Sentry {
 public:
  explicit Sentry(Context& context) : context_(context) {}

  // The users whose every job should be ours.
  [[nodiscard]] QueueQuery query() const;

  // Takes those that only pose as ours out of the view. Returns what to cancel.
  std::vector<Intervention> screen(QueueView& view);

 private:
  [[nodiscard]] std::map<std::string, std::string> guarded() const;  // Tenants by user.
  [[nodiscard]] bool is_own_attempt(const SlurmJob& row) const;

  Context& context_;
  std::set<std::pair<SlurmJobId, Timestamp>> reported_;
  bool marks_survive_ = false;  // The site's submit plugin leaves our mark alone.
};

}  // namespace spillway

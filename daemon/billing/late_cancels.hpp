// The site bears its own outage: what a job used because its cancel took effect late is given back
// as a credit. Its other records stay as Slurm has them.
#pragma once

#include <array>

#include "daemon/billing/outbox.hpp"
#include "daemon/state/job_table.hpp"

namespace spillway {

class LateCancels {
 public:
  LateCancels(const Clock& clock, Journal& journal, const SlurmView& slurm, JobTable& jobs,
              std::string market);

  // The time of day at the daemon's start, and since then a clock that never steps.
  [[nodiscard]] Timestamp steady_now() const;

  // These belong in the step's transaction. `age` is the market's word, so it counts only back to
  // `read_at`, when the feed did not have the cancel yet.
  void note(const FeedEntry& cancel, Seconds age, Timestamp read_at);
  void watch();
  void credit(Outbox& outbox);  // Once all readings are signed.

  void committed() { is_due_ = is_due_ && !is_done_; }
  [[nodiscard]] bool has_work() const { return has_more_; }

 private:
  void credit(Outbox& outbox, const Digest& digest);

  const Clock& clock_;
  Journal& journal_;
  const SlurmView& slurm_;
  JobTable& jobs_;
  std::string market_;
  Millis steady_less_ticks_;
  // How far Slurm's clock is ahead, in the last two views. One that was delayed shows too little.
  std::array<std::optional<Seconds>, 2> slurms_lead_;
  std::int64_t last_view_ = -1;
  bool is_due_ = true;
  bool is_done_ = false;
  bool has_more_ = false;
};

}  // namespace spillway

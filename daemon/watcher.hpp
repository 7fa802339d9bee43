// Asks the controller for all jobs at once, cancels what should not go on, and after a restart of
// the controller asks the nodes which runs are real. It also asks them when a prolog has ended.
#pragma once

#include <array>
#include <map>
#include <set>
#include <vector>

#include "daemon/sentry.hpp"

namespace spillway {

// Slurm's records by the request that their token names.
std::map<Digest, std::vector<const SlurmJob*>> by_request(const std::vector<SlurmJob>& rows);

class Watcher {
 public:
  explicit Watcher(Context& context) : context_(context), sentry_(context) {}

  // It goes on while the journal cannot be written, since Slurm forgets.
  void watch();
  // Only after a commit: a crash must not hide why we cancelled a job.
  void act();

  [[nodiscard]] Ticks next_view_at() const;

 private:
  // A run whose node is being asked whether its process lives.
  struct Suspect {
    Digest digest;
    TaskIndex task = 0;
    SlurmJobId id{};
    std::optional<Timestamp> start;
    std::int64_t seconds = 0;
  };

  [[nodiscard]] QueueQuery query() const;
  void take(QueueView& view, std::int64_t number);
  void take(Job& job, std::vector<const SlurmJob*> rows);
  void take_strays(const Digest& digest, const std::vector<const SlurmJob*>& rows);
  void count_pings(const std::vector<Intervention>& done);
  void probe();
  void take_presence(const Suspect& suspect, Presence presence, const Controller& asked);

  Context& context_;
  Sentry sentry_;
  bool watching_ = false;
  bool intervening_ = false;
  bool probing_ = false;
  std::optional<Ticks> viewed_at_;
  Ticks probe_at_{};
  // The least of the last few counts, since one answer may have waited out a stall.
  std::array<Millis, 3> recent_costs_{};
  std::vector<Intervention> interventions_;
  Outage intervention_outage_{"cancelling or holding in Slurm", Seconds{5}};
  bool warned_of_unknown_state_ = false;
};

}  // namespace spillway

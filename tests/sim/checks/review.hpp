// What the checks at a seed's end share.
#pragma once

#include "tests/sim/checks/checks.hpp"

namespace spillway::sim {

inline constexpr Seconds idle_look{10};

// What the signed records say of one task.
struct Charges {
  Money amount;
  Money credited;
  std::optional<Timestamp> credited_from;
  std::map<std::int64_t, Meter> runs;
};

// The seconds that truth allows to be billed, and by how much a known limit may move each bound.
struct Billable {
  std::int64_t least = 0;
  std::int64_t most = 0;
  std::vector<Allowance> below;
  std::vector<Allowance> above;
};

struct Review {
  Review(World& its_world, ledger::Books& its_books);

  // When a daemon that was free to act from `from` on had seen what there was to see, and acted.
  [[nodiscard]] Timestamp noticed_by(Timestamp from) const { return blind.after_clear(from, lag); }
  [[nodiscard]] Timestamp final_time(const JobTruth& job) const {
    return job.final_at ? world.time_at(*job.final_at) : world.now();
  }
  // The site goes on with a job that the ledger has ended by itself, or that its journal lost.
  [[nodiscard]] Timestamp billed_by(const JobTruth& job) const {
    const bool is_revived = job.lost_by_journal.meets(job.posted_at, world.now());
    return job.closed_by_ledger || is_revived ? world.now() : final_time(job);
  }
  // Whether a view at that time reached a daemon that kept what it learnt of the job.
  [[nodiscard]] bool was_kept(const JobTruth& job, Timestamp at) const {
    return !forgetful.meets(at, at + Seconds{1}) && !job.lost_by_journal.meets(at, at);
  }
  [[nodiscard]] bool was_end_shown(const JobTruth& job, const RunTruth& run) const;

  World& world;
  Findings& findings;
  ledger::Books& books;
  const Seconds lag;
  Intervals forgetful;         // The daemon lost, or could not journal, what it was shown.
  Intervals blind;             // It could not see Slurm or act on it, or was waiting to try again.
  Intervals blind_or_stalled;  // Or the workspace hung.

  std::map<Digest, std::map<TaskIndex, Charges>> charges;
  std::map<Digest, std::map<TaskIndex, Status>> statuses;  // As the ledger has them.
};

void read_chain(Review& review);
void check_starts(Review& review, const JobTruth& job, TaskIndex index);
void check_cost_bound(Review& review, const JobTruth& job);
void check_elsewhere(Review& review, const JobTruth& job);
void check_state(Review& review, const JobTruth& job, TaskIndex index, const Status& status);
void check_charges(Review& review, const Digest& digest, TaskIndex index);
void check_smuggled(Review& review, const std::vector<AuditEntry>& audit);

Billable billable(const Review& review, const JobTruth& job, const RunTruth& run);
Money cost_of(const JobTruth& job, const RunTruth& run, std::int64_t seconds);
bool failed_near_full_workspace(const Review& review, const RunTruth& run);

void check_amendments(Review& review, const JobTruth& job, const ledger::Job& shown);

}  // namespace spillway::sim

// Holds signed records against what Slurm's accounting has.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/ports/scheduler.hpp"

namespace spillway::finance {

struct Difference {
  std::string against;  // "slurm" or "ledger"
  std::string job;
  std::string what;
};
void describe(Json& json, Difference& difference);

class SignedRuns {
 public:
  // Every record, in order, since a run can lie in several months.
  void add(const UsageRecord& record, bool selected);

  // Of the selected runs that have ended.
  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] std::optional<Timestamp> earliest() const;

  // A run of Slurm's counts as unsigned only if it started in the periods and has ended, since the
  // first record of one that goes on may not be due yet.
  [[nodiscard]] std::vector<Difference> against(const std::vector<SlurmJob>& accounted,
                                                const Periods& periods) const;

 private:
  struct Run {
    std::string name;
    Timestamp start;
    SlurmJobId id{};
    std::int64_t seconds = 0;
    Quantities quantities;
    std::optional<Relief> relief;
    bool ended = false;
    bool selected = false;
  };
  static std::string mismatch(const Run& run, const SlurmJob& row);

  std::multimap<std::pair<Digest, TaskIndex>, std::pair<std::int64_t, Run>> runs_;
};

}  // namespace spillway::finance

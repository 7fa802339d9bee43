// One pass over all that waits, in the order of fair share.
//
// A job that does not fit reserves the limits that it lacks: nothing behind it may take from them,
// so small jobs cannot starve a large one.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "daemon/admission/arrays.hpp"

namespace spillway {

// What a round asks of the next stage of a job's way.
struct Entrance {
  std::function<bool(const QueueKey&)> is_clear;
  std::function<Job*(const Digest&)> let_in;  // Null if the job turns out not to go on.
};

struct Delays {
  std::map<Digest, std::pair<QueueKey, Explanation>> by_job;  // Those that were looked at.
  std::map<QueueKey, Explanation> by_queue;                   // What holds up the rest.
};

class Round {
 public:
  Round(Journal& journal, const Site& site, const SlurmView& slurm, JobTable& jobs,
        const Closures& closures, Holdings& holdings, Shares& shares, Arrays& arrays,
        const Entrance& entrance)
      : journal_(journal),
        site_(site),
        slurm_(slurm),
        jobs_(jobs),
        closures_(closures),
        holdings_(holdings),
        shares_(shares),
        arrays_(arrays),
        entrance_(entrance) {}

  // Drops the queues that turn out to be empty.
  Delays run(std::set<QueueKey>& queues);

  // Whether something other than a limit held a job back, which may pass at any moment.
  [[nodiscard]] bool was_cut_short() const { return cut_short_; }

 private:
  // The first job of a queue, or more tasks of an array that is already admitted.
  struct Candidate {
    QueueKey queue;
    std::int64_t position = 0;
    Digest digest;
    Amounts amounts;
    std::vector<Limit> limits;
    const Job* array = nullptr;
    std::int64_t wish = 0;
    std::int64_t passed_over = 0;
  };
  struct Rank {
    bool borrows = false;
    double standing = 0;
    std::int64_t position = 0;
    auto operator<=>(const Rank&) const = default;
  };

  bool enter_next(const QueueKey& queue, std::int64_t after, std::int64_t passed_over);
  void enter_array(const Job& job);
  void enter(Candidate candidate);
  [[nodiscard]] const Partition* surveyed(const std::string& partition) const;
  [[nodiscard]] std::vector<Limit> size_of(const std::string& partition) const;
  bool fits_beside_heads(const Candidate& candidate);
  void keep_out(const Candidate& candidate);
  bool reject_if_crowded_out(const Candidate& candidate);
  Rank rank_of(const Candidate& candidate);
  std::int64_t room_for(const Candidate& candidate, const Limit& limit);
  const Limit* obstacle_of(const Candidate& candidate, bool borrows);
  void admit(const Candidate& candidate);
  void widen(Candidate candidate, bool borrows);
  void hold_back(const Candidate& candidate, const Limit& obstacle);

  Journal& journal_;
  const Site& site_;
  const SlurmView& slurm_;
  JobTable& jobs_;
  const Closures& closures_;
  Holdings& holdings_;
  Shares& shares_;
  Arrays& arrays_;
  const Entrance& entrance_;
  std::multimap<Rank, Candidate> line_;
  std::map<Gauge, bool> reserved_;  // Whether against arrays that want to widen, too.
  std::set<std::string> awaited_;   // Partitions in which a job waits for heads to end.
  std::vector<Shortage> shortages_;
  Shares::Contests contests_;
  Delays delays_;
  bool cut_short_ = false;
};

}  // namespace spillway

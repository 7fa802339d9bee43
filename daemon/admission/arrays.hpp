// An array counts against the limits through its throttle, which admission widens and narrows.
#pragma once

#include <set>

#include "daemon/admission/closures.hpp"
#include "daemon/admission/shares.hpp"
#include "daemon/state/job_table.hpp"

namespace spillway {

// A job that is first in line for a shared limit, and does not fit.
struct Shortage {
  Limit limit;
  std::string tenant;
  std::int64_t needed = 0;
  bool borrows = false;
};

class Arrays {
 public:
  Arrays(const Clock& clock, const Site& site, SlurmView& slurm, JobTable& jobs,
         const Closures& closures, Holdings& holdings, const Shares& shares)
      : clock_(clock),
        site_(site),
        slurm_(slurm),
        jobs_(jobs),
        closures_(closures),
        holdings_(holdings),
        shares_(shares) {}

  void track(const Job& job);
  [[nodiscard]] std::vector<const Job*> all() const;

  // By how many tasks it could be widened just now, if there were room.
  [[nodiscard]] std::int64_t wish_of(const Job& job) const;
  void set_width(const Job& job, std::int64_t width);

  // Whether narrowing every array could make the room. If not, they had better run to their end.
  [[nodiscard]] bool could_relieve(const Shortage& shortage) const;

  // An array never gives up a place by itself while it has tasks left.
  void make_room(const Shortage& shortage);
  void keep_within_limits();

 private:
  [[nodiscard]] bool is_settled(const Job& job) const;
  [[nodiscard]] bool is_paused(const Job& job) const;
  [[nodiscard]] std::int64_t per_task(const Job& job, const Gauge& gauge) const;
  [[nodiscard]] std::int64_t coming_free(const Gauge& gauge, const std::string& tenant = {}) const;
  [[nodiscard]] bool is_borrowing(const Job& job, const std::string& resource) const;
  std::int64_t narrow(const Job& job, const Gauge& gauge, std::int64_t amount);

  const Clock& clock_;
  const Site& site_;
  SlurmView& slurm_;
  JobTable& jobs_;
  const Closures& closures_;
  Holdings& holdings_;
  const Shares& shares_;
  std::set<Digest> active_;
};

}  // namespace spillway

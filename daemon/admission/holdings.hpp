// What the admitted jobs hold, may come to hold and may still cost, against each limit.
#pragma once

#include <deque>
#include <map>

#include "daemon/admission/rules.hpp"
#include "daemon/job/job.hpp"
#include "daemon/journal/journal.hpp"
#include "daemon/state/live_config.hpp"

namespace spillway {

// How many of an active job's tasks may be running, now or before we could prevent it.
std::int64_t tasks_at_once(const Job& job);

// The part of a resource that is held by jobs which wait in Slurm for something other than room,
// and so may not give it back for months. A workflow's head counts too: it waits for its children.
inline std::string parked(const std::string& resource) { return "parked." + resource; }

// The part that is held by heads which run, or will as soon as Slurm has room.
inline std::string seated(const std::string& resource) { return "seated." + resource; }

// All of it belongs inside a transaction.
class Holdings {
 public:
  Holdings(const Clock& clock, Journal& journal, const LiveConfig& live_config)
      : clock_(clock), journal_(journal), live_config_(live_config), site_(live_config.site()) {}

  void reload_submits();
  void count_submit(const Job& job);

  // Each returns whether anything changed. What a job may still cost falls only by `recount_cost`,
  // which belongs after its records are sealed: so no charge is ever counted in neither place.
  bool recount(const Job& job);
  bool recount_cost(const Job& job, bool charged);
  bool refresh();
  void recount_terms(const Job& job);  // After an amendment.

  // What the job would take under other terms, beyond what it does, of each limit that they meet.
  std::map<Gauge, std::int64_t> growth(const Job& job, const Job& after);

  std::int64_t use(const Gauge& gauge);
  std::int64_t spent(const Gauge& gauge);  // The part of a budget's use that never comes back.

  // Budgets aside.
  [[nodiscard]] std::int64_t use_by(const Gauge& gauge, const std::string& tenant) const;
  [[nodiscard]] std::vector<std::string> holders(const Gauge& gauge) const;

 private:
  __extension__ using Sum = __int128;
  struct Tally {
    Sum total = 0;
    std::map<std::string, Sum> by_tenant;
  };
  struct Entry {
    std::string tenant;
    std::string partition;
    Amounts amounts;
  };
  using Entries = std::map<Digest, Entry>;

  bool replace(Entries& entries, const Job& job, Amounts amounts);
  Amounts all_of(const Job& job);
  bool recount_proposal(const Job& job);
  void add(const Entry& entry, int sign);
  Amounts commitment_of(const Job& job);
  const Amounts& spent_in(const Scope& scope);

  const Clock& clock_;
  Journal& journal_;
  const LiveConfig& live_config_;
  const Site& site_;
  Entries held_;
  Entries committed_;
  Entries proposed_;                             // What an admitted amendment adds to those two.
  std::deque<std::pair<Ticks, Entry>> submits_;  // Of the last minute.
  std::map<Gauge, Tally> tallies_;
  std::int64_t version_ = -1;  // Of the settings that `tallies_` follow.
  std::map<Scope, Amounts> spent_;
};

}  // namespace spillway

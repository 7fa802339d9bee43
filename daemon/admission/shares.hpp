// Whose turn it is when a shared limit binds.
//
// A tenant's standing is the part of the limit that it holds, for each unit of its weight, and the
// lowest goes first. Jobs are lumps, so that alone would not give the weights: three tenants cannot
// share two places. Each therefore also carries a debt, which grows while it holds more than those
// that wait, and shrinks while it holds less.
#pragma once

#include <map>
#include <set>

#include "daemon/admission/holdings.hpp"

namespace spillway {

class Shares {
 public:
  // A shared limit that holds jobs back.
  struct Contest {
    std::int64_t most = 0;
    std::int64_t largest = 0;  // Of what the waiting jobs need.
    std::set<std::string> waiting;
  };
  using Contests = std::map<Gauge, Contest>;

  Shares(const Clock& clock, const Site& site, const Holdings& holdings)
      : clock_(clock), site_(site), holdings_(holdings) {}

  // Books the time since the last call. It belongs before the holdings change.
  void accrue();
  void set_contests(Contests contests) { contests_ = std::move(contests); }
  void note_duration(Seconds held);

  // For a job that takes `amounts` under these limits.
  [[nodiscard]] double standing(const std::string& tenant, const std::vector<Limit>& limits,
                                const Amounts& amounts) const;
  [[nodiscard]] double standing(const std::string& tenant, const Limit& limit) const;

  // What an amount of a limit adds to the tenant's standing.
  [[nodiscard]] double burden(const std::string& tenant, std::int64_t amount,
                              std::int64_t most) const;

  // The tenant's part of a contested limit, by weight.
  [[nodiscard]] std::int64_t fair_part(const std::string& tenant, const Gauge& gauge) const;

 private:
  struct Debts {
    double bound = 0;
    std::map<std::string, double> by_tenant;
  };

  void accrue(const Gauge& gauge, const Contest& contest, double turns);

  const Clock& clock_;
  const Site& site_;
  const Holdings& holdings_;
  Contests contests_;
  std::map<Gauge, Debts> debts_;
  std::optional<Ticks> accrued_at_;
  std::optional<double> turn_seconds_;  // How long a job usually holds its place.
};

}  // namespace spillway

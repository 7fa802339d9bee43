// The operator's record of what the daemon has decided, and the counts that the metrics show.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/journal/journal.hpp"
#include "daemon/state/live_config.hpp"

namespace spillway {

class AuditLog {
 public:
  using ReasonCounts = std::map<std::pair<JobState, ReasonCode>, std::int64_t>;

  AuditLog(const Clock& clock, Journal& journal) : clock_(clock), journal_(journal) {}

  // The entry is journaled with the next step.
  void add(AuditEntry entry);
  void add(std::string event, std::string tenant, std::string job, std::string detail,
           ReasonCode code = ReasonCode::none);

  void count(const std::string& event) { ++events_[event]; }
  void count(JobState state, ReasonCode code) { ++reasons_[{state, code}]; }

  // Both since the daemon's start.
  [[nodiscard]] const std::map<std::string, std::int64_t>& events() const { return events_; }
  [[nodiscard]] const ReasonCounts& reasons() const { return reasons_; }

  void save();  // Inside the step's transaction.
  void committed() { unsaved_.clear(); }

 private:
  const Clock& clock_;
  Journal& journal_;
  std::vector<AuditEntry> unsaved_;
  std::map<std::string, std::int64_t> events_;
  ReasonCounts reasons_;
};

// Gives the tenant a user of the pool, for good, if one is free.
void lease_user(LiveConfig& live_config, AuditLog& audit, const std::string& tenant,
                const PublicKey& key);

}  // namespace spillway

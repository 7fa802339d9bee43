// What a running daemon tells its operator.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/job/status.hpp"
#include "daemon/admission/limit_use.hpp"
#include "daemon/market/market_status.hpp"

namespace spillway {

struct JobCounts {
  std::int64_t waiting = 0;
  std::int64_t active = 0;  // In Slurm, or on the way in or out.
  std::int64_t max = 0;
};

// How many jobs have come to this state for this reason.
struct ReasonCount {
  JobState state = JobState::waiting;
  ReasonCode reason_code = ReasonCode::none;
  std::int64_t jobs = 0;
};

struct SiteStatus {
  std::string site;
  bool healthy = false;
  std::vector<std::string> problems;
  JobCounts jobs;
  std::vector<MarketStatus> markets;
  std::string closed;  // Why the site admits no job just now.
  bool draining = false;
  std::vector<std::string> suspended;
  std::int64_t pool_users = 0;
  std::map<std::string, std::string> leases;   // Users by tenant.
  std::map<std::string, std::int64_t> events;  // Since the daemon's start, as is the next.
  std::vector<ReasonCount> reasons;
  std::vector<std::string> set_aside;  // Damaged rows and unreadable entries, the newest first.
};
void describe(Json& json, SiteStatus& status);

void describe(Json& json, LimitUse& use);

// "tenants.acme.max_cpus"
std::string key_of(const LimitUse& use);

}  // namespace spillway

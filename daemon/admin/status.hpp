// What a running daemon tells its operator.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/json.hpp"

namespace spillway {

struct JobCounts {
  std::int64_t waiting = 0;
  std::int64_t active = 0;  // In Slurm, or on the way in or out.
  std::int64_t max = 0;
};

struct MarketStatus {
  std::string name;
  bool connected = false;
  std::int64_t unsent = 0;
  std::int64_t usage_seq = 0;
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
  std::map<std::string, std::int64_t> events;  // Since the daemon's start.
  std::vector<std::string> set_aside;  // Damaged rows and unreadable entries, the newest first.
};
void describe(Json& json, SiteStatus& status);

struct LimitUse {
  std::string table;                  // In the config, such as "tenants.acme".
  std::string resource;               // Also "walltime", "queue_time", "array_size" and "weight".
  std::optional<std::int64_t> limit;  // Unset where `changed` is all there is to say.
  std::optional<std::int64_t> used;
  std::string changed;  // The value that the operator has ordered, in place of the file's.
};
void describe(Json& json, LimitUse& use);

// "tenants.acme.max_cpus"
std::string key_of(const LimitUse& use);

}  // namespace spillway

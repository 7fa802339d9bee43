// What a running daemon tells its operator.
#pragma once

#include <cstdint>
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
};
void describe(Json& json, SiteStatus& status);

}  // namespace spillway

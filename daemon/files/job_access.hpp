// What the engine tells other threads of a job, so that they can serve its tenant.
#pragma once

#include <string>

#include "core/ports/scheduler.hpp"
#include "core/request/grant.hpp"

namespace spillway {

struct JobAuthor {
  std::string request_id;
  Grant grant;  // To the key that signed it. It is blank for the tenant's own.
};

struct LiveRun {
  TaskIndex task = 0;
  std::string token;
  SlurmJobId job{};
  SlurmJobId id{};
  std::string host;
  Allocation allocation;
};

struct JobAccess {
  std::string id;
  std::string user;
  bool is_array = false;
  std::vector<LiveRun> runs;  // Those whose script has been launched, and is not suspended.
  PortRange ports;
};

}  // namespace spillway

// The tenant's end of a stream into its job.
#pragma once

#include <thread>

#include "adapters/tunnel/tunnel.hpp"
#include "cli/inside/job_link.hpp"

namespace spillway::cli {

class JobStream {
 public:
  JobStream(JobLink& link, JobAction action, std::int64_t node, Tunnel::Handler handler);
  ~JobStream();

  Tunnel& tunnel() { return *tunnel_; }

  // As `Tunnel::turn`. An error is in the tenant's words, and says whether the job goes on.
  Result<bool> turn(int also);

 private:
  Error why_closed();

  JobLink& link_;
  std::optional<Tunnel> tunnel_;
  std::optional<Error> refusal_;  // By the job's end of it.
  std::string ledgers_reason_;
  std::atomic<bool> abort_ = false;
  std::jthread carrying_;
};

}  // namespace spillway::cli

// Submits each job as its tenant's own user. Slurm applies a site's rules to whoever sends a job,
// and with use_client_ids also runs it as that user.
#pragma once

#include <memory>

#include "adapters/slurm/worker/session.hpp"

namespace spillway::slurm {

// The command line of a worker's deputy: this, the token file's name and the user. Its token is in
// SLURM_JWT.
inline constexpr std::string_view deputy_option = "--submit-v1";

class Submitter {
 public:
  Submitter();
  ~Submitter();

  Result<SubmitAnswer> submit(Session& session, Sending sending);
  void dismiss_deputy();

 private:
  // Under JWT the token is the identity, and libslurm keeps its first. So that takes a new process.
  class Deputy;

  std::unique_ptr<Deputy> deputy_;  // The last that was needed.
};

// A deputy's whole life.
void serve_as_deputy(const std::string& token_file, const std::string& user);

Result<ChangeAnswer> change(Session& session, Submitter& submitter, const Change& order);

}  // namespace spillway::slurm

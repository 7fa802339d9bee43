// A job as it was posted.
#pragma once

#include "cli/jobs/job_name.hpp"
#include "core/request/request.hpp"

namespace spillway::cli {

struct PostedRequest {
  std::string text;    // Its digest is the job's. Nobody has checked who signed it.
  JobRequest request;  // As amended.
  std::optional<MailWish> mail;
  std::string amendment;
};
PostedRequest posted_request_of(ledger::Client& client, const ledger::Job& job);

// The ledger could otherwise have the caller's key sign terms of its own making.
void check_signers(const PostedRequest& posted, const ledger::Job& job, const ledger::Party& caller,
                   const Arguments& options);

// The script, and then its options and arguments.
void print_script(const PostedRequest& posted, bool json);

}  // namespace spillway::cli

// A job as it was posted.
#pragma once

#include "cli/jobs/job_name.hpp"
#include "core/request/request.hpp"

namespace spillway::cli {

struct PostedRequest {
  std::string text;  // Its digest is the job's. Nobody has checked who signed it.
  JobRequest request;
  std::optional<MailWish> mail;
};
PostedRequest posted_request_of(ledger::Client& client, const ledger::Job& job);

// The script, and then its options and arguments.
void print_script(const PostedRequest& posted, bool json);

}  // namespace spillway::cli

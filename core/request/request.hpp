// The document that a tenant signs to buy a job.
#pragma once

#include <string>
#include <string_view>

#include "core/base/features.hpp"
#include "core/crypto/crypto.hpp"
#include "core/job/spec.hpp"
#include "core/pricing/prices.hpp"

namespace spillway {

struct JobRequest {
  std::string ledger;  // The ledger's id.
  std::string site;
  std::string tenant;
  std::string request_id;
  // A hash of what the tenant asked for before any default was filled in. It shows a repeat of the
  // request id to be the same job even though the site's offer has changed meanwhile.
  std::string intent;
  Timestamp expires_at;  // The job must have started by then.
  JobSpec spec;
  Prices prices;
  bool preemptible = false;
  std::string currency;
  Money ceiling;
  // Signed grants that lead from the tenant's key to the one that signs this, if that is another.
  std::vector<std::string> grants;
  std::string head_grant;  // For a workflow's head: from the signing key to the head's own.
  bool operator==(const JobRequest&) const = default;
};
void describe(Json& json, JobRequest& request);

std::string sign_request(const JobRequest& request, const SecretKey& key);

// The request, if `key` signed it and it is well formed.
Result<JobRequest> open_request(std::string_view compact, const PublicKey& key);

// Checks no signature: for finding out who claims to have signed, or for text already verified.
Result<JobRequest> peek_request(std::string_view compact);

// Refuses a job that needs a feature which `who`, such as "site 'hilltop'", does not list.
Result<void> check_features(const JobSpec& spec, bool by_member, const Features& listed,
                            std::string_view who);

}  // namespace spillway

// The document that a tenant signs to buy a job.
#pragma once

#include <string>
#include <string_view>

#include "core/base/features.hpp"
#include "core/crypto/crypto.hpp"
#include "core/job/spec.hpp"
#include "core/pricing/prices.hpp"

namespace spillway {

// A job that may move is one request for each site, all with one request id and one ceiling. The
// market gives out the next only once the last can never start.
struct Move {
  Seconds after{};          // How long it waits at each site.
  std::int64_t number = 0;  // Of the moves before this site.
  Digest first;             // Empty in the first request itself.
  bool operator==(const Move&) const = default;
};
void describe(Json& json, Move& move);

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
  std::optional<Move> move;
  bool operator==(const JobRequest&) const = default;
};
void describe(Json& json, JobRequest& request);

std::string sign_request(const JobRequest& request, const SecretKey& key);

// The request, if `key` signed it and it is well formed.
Result<JobRequest> open_request(std::string_view compact, const PublicKey& key);

// Checks no signature: for finding out who claims to have signed, or for text already verified.
Result<JobRequest> peek_request(std::string_view compact);

// Refuses a job that is tied to its site.
Result<void> check_movable(const JobSpec& spec);

// Refuses a job that needs a feature which `who`, such as "site 'hilltop'", does not list.
Result<void> check_features(const JobSpec& spec, bool by_member, const Features& listed,
                            std::string_view who);

}  // namespace spillway

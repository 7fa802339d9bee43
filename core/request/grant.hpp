// How a tenant lets another key post jobs, for a time and up to an amount.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/crypto/crypto.hpp"
#include "core/request/request.hpp"

namespace spillway {

// A head's request carries its private key under this name, as a secret.
inline constexpr const char* head_key_variable = "SPILLWAY_HEAD_KEY";

struct Grant {
  std::string ledger;
  std::string tenant;
  std::string member;  // A workflow has that of whoever started it, which for the tenant is none.
  PublicKey key;
  Timestamp expires_at;  // No job that the key signs may start later.
  Money budget;          // What its jobs have cost and may still cost stays within this.
  std::string head;      // For a workflow: the request id of the job that the key ends with.
};
void describe(Json& json, Grant& grant);

std::string sign_grant(const Grant& grant, const SecretKey& key);
Result<Grant> open_grant(std::string_view compact, const PublicKey& key);
Result<Grant> peek_grant(std::string_view compact);  // For text that is already verified.

// The grants, if `tenant` or a key that it has handed over to signed the first, and each one's key
// the next. A member's key can grant only to a workflow, and a workflow's to nobody.
Result<std::vector<Grant>> open_grants(std::span<const std::string> chain, const PublicKey& tenant,
                                       std::span<const std::string> handovers = {});

// The grant to the key that signed a verified request. It is blank for the tenant's own.
Grant last_grant_of(const JobRequest& request);

// Whether a request that `signer` signed keeps to these, its opened grants. Budgets are left to
// the caller, who knows what has been spent.
Result<void> check_granted(const JobRequest& request, std::span<const Grant> grants,
                           const PublicKey& signer);

// "member ana" or "the workflow"
std::string holder_of(const Grant& grant);

std::unexpected<Error> over_budget(const Grant& grant, Money used, Money ceiling);

}  // namespace spillway

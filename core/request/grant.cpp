#include "core/request/grant.hpp"

#include <fmt/core.h>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "core/crypto/handover.hpp"
#include "core/crypto/jws.hpp"
#include "core/crypto/peek.hpp"

namespace spillway {
namespace {

bool may_follow(const Grant& issuer, const Grant& next) {
  return issuer.head.empty() && !next.head.empty() && next.member == issuer.member &&
         next.tenant == issuer.tenant && next.ledger == issuer.ledger;
}

Result<void> check_head(const JobRequest& request, std::span<const Grant> grants,
                        const PublicKey& signer) {
  if (!request.spec.workflow && request.head_grant.empty()) return {};
  if (!grants.empty() && !grants.back().head.empty()) {
    return fail(Reason::forbidden, "a workflow cannot start another workflow",
                "submit it as an ordinary job, or from outside");
  }
  const auto own = open_grant(request.head_grant, signer);
  const Grant issuer{request.ledger, request.tenant, grants.empty() ? "" : grants.back().member};
  if (own && may_follow(issuer, *own) && own->head == request.request_id && request.spec.workflow &&
      request.spec.secrets.contains(head_key_variable)) {
    return {};
  }
  return fail(Reason::invalid, "the workflow's head lacks its key, or the grant to it",
              "post it with 'spillway submit --workflow --budget AMOUNT'");
}

}  // namespace

void describe(Json& json, Grant& grant) {
  json.version(1);
  json.field("ledger", grant.ledger);
  json.field("tenant", grant.tenant);
  json.sparse("member", grant.member);
  json.field("key", grant.key);
  json.field("expires_at", grant.expires_at);
  json.field("budget", grant.budget);
  json.sparse("head", grant.head);
}

std::string sign_grant(const Grant& grant, const SecretKey& key) {
  return sign_jws(Signed::grant, to_json(grant), key);
}

Result<Grant> open_grant(std::string_view compact, const PublicKey& key) {
  if (compact.size() > limits::grant_bytes) {
    return fail(Reason::too_large,
                fmt::format("a grant has at most {} bytes", limits::grant_bytes));
  }
  const auto payload = verify_jws(Signed::grant, compact, key);
  auto grant = payload ? from_json<Grant>(*payload, UnknownFields::refuse) : fail(payload.error());
  if (!grant) return grant;
  if (grant->budget < Money{}) return fail(Reason::invalid, "a budget cannot be negative");
  if (grant->member.empty() && !grant->head.empty()) return grant;
  if (auto named = check_party_name(grant->member); !named) return fail(named.error());
  return grant;
}

Result<Grant> peek_grant(std::string_view compact) {
  return peek_as<Grant>(Signed::grant, compact);
}

Result<std::vector<Grant>> open_grants(std::span<const std::string> chain, const PublicKey& tenant,
                                       std::span<const std::string> handovers) {
  const auto too_far = fail(
      Reason::forbidden, "a member's key can grant only to a workflow, and a workflow's to nobody");
  if (chain.size() > limits::grants_in_chain) return too_far;
  std::vector<Grant> grants;
  for (const std::string& compact : chain) {
    auto grant =
        open_grant(compact, grants.empty() ? signer_among(tenant, handovers, Signed::grant, compact)
                                           : grants.back().key);
    if (!grant) return fail(grant.error());
    if (!grants.empty() && !may_follow(grants.back(), *grant)) return too_far;
    grants.push_back(std::move(*grant));
  }
  return grants;
}

Grant last_grant_of(const JobRequest& request) {
  return request.grants.empty() ? Grant{} : peek_grant(request.grants.back()).value();
}

Result<void> check_granted(const JobRequest& request, std::span<const Grant> grants,
                           const PublicKey& signer) {
  for (const Grant& grant : grants) {
    if (grant.ledger != request.ledger || grant.tenant != request.tenant) {
      return fail(Reason::forbidden,
                  "the signing key was granted by another tenant, or for another ledger");
    }
    if (request.expires_at > grant.expires_at) {
      return fail(Reason::forbidden,
                  fmt::format("the key of {} ends at {}, and the job could start later",
                              holder_of(grant), to_rfc3339(grant.expires_at)),
                  "give a shorter --expires, or have the tenant renew the key");
    }
  }
  if (!request.spec.site_folder.empty() && (grants.empty() || grants.back().head.empty())) {
    return fail(Reason::forbidden, "only a workflow's jobs can name a folder at the site");
  }
  return check_head(request, grants, signer);
}

std::string holder_of(const Grant& grant) {
  return grant.head.empty() ? "member " + grant.member : "the workflow";
}

std::unexpected<Error> over_budget(const Grant& grant, Money used, Money ceiling) {
  return fail(
      Reason::insufficient_credit,
      fmt::format("the job may cost up to {}, but {} has {} left of its budget of {}",
                  to_string(ceiling), holder_of(grant),
                  to_string(std::max(grant.budget - used, Money{})), to_string(grant.budget)),
      "ask for less time or fewer resources, or wait: each open job holds its highest cost");
}

}  // namespace spillway

#include "daemon/market/delegation.hpp"

#include "core/base/input_limits.hpp"
#include "core/crypto/handover.hpp"
#include "core/request/grant.hpp"
#include "daemon/job/guard.hpp"

namespace spillway {
namespace {

// A child that was posted in time can reach the site late, as after an outage.
constexpr std::chrono::days head_afterlife{1};

std::vector<std::string> claimed_grants(std::string_view signed_request) {
  if (signed_request.size() > limits::signed_request_bytes) return {};
  return peek_request(signed_request).value_or(JobRequest{}).grants;
}

}  // namespace

Result<JobRequest> open_tenants_request(const FeedEntry& entry, const PublicKey& pinned) {
  const std::string& text = entry.signed_request;
  PublicKey signer = signer_among(pinned, entry.handovers, Signed::request, text);
  const auto chain = signer == claimed_signer(Signed::request, text) ? std::vector<std::string>{}
                                                                     : claimed_grants(text);
  const auto grants = open_grants(chain, pinned, entry.handovers);
  if (!grants) return fail(grants.error());
  if (!grants->empty()) signer = grants->back().key;
  auto request = is_on(Guard::tenant_signature) ? open_request(text, signer) : peek_request(text);
  if (!request) return request;
  if (request->grants != chain) return fail(Reason::invalid, "the tenant's own key needs no grant");
  if (auto granted = check_granted(*request, *grants, signer); !granted)
    return fail(granted.error());
  return request;
}

std::optional<PublicKey> claimed_tenant_key(std::string_view signed_request) {
  const auto chain = claimed_grants(signed_request);
  return chain.empty() ? claimed_signer(Signed::request, signed_request)
                       : claimed_signer(Signed::grant, chain.front());
}

Result<std::string> parent_of(const JobRequest& request, const std::string& market,
                              Journal& journal, Timestamp now) {
  const std::string head = last_grant_of(request).head;
  if (head.empty()) return "";
  const auto id = journal.job_with_request_id(
      {.market = market, .tenant = request.tenant, .request_id = head}, now - head_afterlife);
  if (id) return *id;
  return fail(Reason::forbidden, "the head of its workflow is not at this site, or ended long ago");
}

Result<void> check_budgets(const JobRequest& request, Journal& journal) {
  for (const std::string& compact : request.grants) {
    const Grant grant = peek_grant(compact).value();
    const Money used = journal.used_under(grant.key);
    if (request.ceiling > grant.budget - used) return over_budget(grant, used, request.ceiling);
  }
  return {};
}

Track track_of(const JobRequest& request) {
  if (request.spec.workflow) return Track::head;
  return last_grant_of(request).head.empty() ? Track::ordinary : Track::child;
}

}  // namespace spillway

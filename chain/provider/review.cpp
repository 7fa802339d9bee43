#include "chain/provider/review.hpp"

#include "chain/provider/steps.hpp"
#include "core/base/text.hpp"

namespace spillway::chain {
namespace {

std::nullopt_t end(Order& order, Stage stage, JobState state, const Explanation& why) {
  order.stage = stage;
  order.status = status_with(state, {why.code, shortened(why.text, limits::reason_bytes)});
  return std::nullopt;
}

std::nullopt_t refuse(Order& order, const Explanation& why) {
  return end(order, Stage::declined, JobState::rejected, why);
}

bool is_new(const JobOnChain& seen, const ProviderSettings& settings) {
  return seen.now < seen.posting.head.created_at.second + settings.escrow_wait;
}

Explanation why_stop(const JobOnChain& seen) {
  const State state = seen.posting.head.state;
  if (is_final(state)) {
    return {
        state == State::cancelled ? ReasonCode::cancelled_by_tenant : ReasonCode::closed_by_market,
        std::string{"the chain has it as "}.append(name_of(state))};
  }
  const auto ended = [](const std::string& how) {
    return Explanation{ReasonCode::escrow_ended, "its escrow " + how};
  };
  if (seen.escrow && seen.escrow->state == "released") return {};  // It has paid out in full.
  if (!seen.escrow || seen.escrow->state == "refunded") return ended("was withdrawn");
  if (seen.escrow->state != "active")
    return ended("is " + printable(shortened(seen.escrow->state, limits::label_bytes)));
  if (seen.now > seen.escrow->expires_at.second - limits::chain::escrow_margin / 2)
    return ended("is about to expire");
  return {};
}

FeedUpdate hand_over(Order& order, const JobOnChain& seen, const JobRequest& request,
                     std::string compact) {
  order.stage = Stage::handed;
  order.digest = digest_of(compact);
  order.tenant = request.tenant;
  order.posted_at = seen.posting.head.created_at.second;
  return {FeedKind::request, std::move(compact)};
}

// The daemon knows a job by its request's digest, and so never starts this one a second time.
std::optional<FeedUpdate> take_back(Order& order, const JobOnChain& seen,
                                    const ProviderSettings& settings) {
  const JobHead& head = seen.posting.head;
  // Until the job has ended, only the site can write its message.
  const auto receipt = is_final(head.state) ? std::nullopt : read_receipt(head.status_message);
  const auto request = receipt ? request_under(*receipt, seen, settings) : std::nullopt;
  std::string compact = request ? sign_request(*request, settings.key.notary()) : "";
  if (!request || digest_of(compact) != receipt->request) {
    return end(order, Stage::forgotten, JobState::lost,
               {ReasonCode::lost_by_site,
                "the site has lost its record of the job, which may have run, and will not start "
                "it again"});
  }
  order.receipt = head.status_message;
  order.rate = receipt->rate;
  order.stop = why_stop(seen);
  return hand_over(order, seen, *request, std::move(compact));
}

std::optional<FeedUpdate> judge(Order& order, const JobOnChain& seen, const Offering& offering,
                                const ProviderSettings& settings) {
  if (exceeds_max_gas(seen.posting, settings.fees)) {
    return refuse(order, {ReasonCode::exceeds_limit,
                          "the job is too large for the site to report on; shorten its command, "
                          "arguments and variables"});
  }
  auto request = request_of(seen, offering, settings, order.rate);
  if (request && may_get_escrow(seen, settings)) return std::nullopt;
  if (request && seen.is_closed) {
    if (is_new(seen, settings)) return std::nullopt;
    return refuse(order, {ReasonCode::not_offered,
                          "the site takes no new job, since the chain does not let it be paid; "
                          "use another site"});
  }
  const auto expiry = request ? check_escrow(seen, *request, settings.fees.denom, order.rate)
                              : fail(request.error());
  if (!expiry) return refuse(order, explain_refusal(expiry.error()));
  request->expires_at = *expiry;
  std::string compact = sign_request(*request, settings.key.notary());
  order.stage = Stage::accepted;
  order.receipt = write_receipt(*request, digest_of(compact), order.rate);
  const JobHead& head = seen.posting.head;
  if (head.state == State::pending) return std::nullopt;
  // After a loss the site would hand over what the chain shows, as a second job.
  if (read_receipt(head.status_message) && head.status_message != order.receipt) {
    return refuse(order, {ReasonCode::not_offered,
                          "the site's terms changed while it took the job; submit it again"});
  }
  return hand_over(order, seen, *request, std::move(compact));
}

}  // namespace

bool may_get_escrow(const JobOnChain& seen, const ProviderSettings& settings) {
  return awaits_escrow(seen) && is_new(seen, settings);
}

std::optional<FeedUpdate> review(Order& order, const JobOnChain& seen,
                                 const std::optional<Offering>& offering,
                                 const ProviderSettings& settings) {
  if (is_final(order.status.state) || order.stop) return std::nullopt;
  const JobHead& head = seen.posting.head;
  if (order.stage == Stage::handed) {
    order.stop = why_stop(seen);
    if (!order.stop) return std::nullopt;
    return FeedUpdate{head.state == State::cancelled ? FeedKind::cancel : FeedKind::closed};
  }
  // The chain is further than this book has taken the job, so it may have run.
  if (head.started_at || !order.signature.empty() ||
      (head.queued_at && order.stage == Stage::found))
    return take_back(order, seen, settings);
  if (is_final(head.state)) return end(order, Stage::declined, JobState::cancelled, why_stop(seen));
  return offering ? judge(order, seen, *offering, settings) : std::nullopt;
}

}  // namespace spillway::chain

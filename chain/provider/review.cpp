#include "chain/provider/review.hpp"

#include "chain/provider/steps.hpp"
#include "core/text.hpp"

namespace spillway::chain {
namespace {

std::nullopt_t end(Order& order, Stage stage, JobState state, std::string_view why) {
  order.stage = stage;
  order.status = {state, shortened(why, limits::reason_bytes)};
  return std::nullopt;
}

std::string why_stop(const Sighting& seen) {
  const State state = seen.posting.head.state;
  if (is_final(state)) return std::string{"the chain has it as "}.append(name_of(state));
  if (seen.escrow && seen.escrow->state == "released") return "";  // It has paid out in full.
  if (!seen.escrow || seen.escrow->state == "refunded") return "its escrow was withdrawn";
  if (seen.escrow->state != "active")
    return "its escrow is " + printable(shortened(seen.escrow->state, limits::label_bytes));
  return seen.now > seen.escrow->expires_at.second - limits::chain::escrow_margin / 2
             ? "its escrow is about to expire"
             : "";
}

std::optional<News> judge(Order& order, const Sighting& seen, const Offering& offering,
                          const ProviderSettings& settings) {
  if (is_too_dear(seen.posting, settings.fees))
    return end(order, Stage::declined, JobState::rejected,
               "a report on so large a job would need more than max_gas");
  auto request = request_of(seen, offering, settings, order.rate);
  if (request && may_get_escrow(seen, settings)) return std::nullopt;
  const auto expiry = request ? check_escrow(seen, *request, settings.fees.denom, order.rate)
                              : fail(request.error());
  if (!expiry) return end(order, Stage::declined, JobState::rejected, to_string(expiry.error()));
  order.stage = Stage::accepted;
  if (seen.posting.head.state == State::pending) return std::nullopt;

  request->expires_at = *expiry;
  News news{FeedKind::request, sign_request(*request, settings.key.notary())};
  order.stage = Stage::handed;
  order.digest = digest_of(news.signed_request);
  order.tenant = request->tenant;
  order.posted_at = seen.posting.head.created_at.second;
  return news;
}

}  // namespace

bool may_get_escrow(const Sighting& seen, const ProviderSettings& settings) {
  return awaits_escrow(seen) &&
         seen.now < seen.posting.head.created_at.second + settings.escrow_wait;
}

std::optional<News> review(Order& order, const Sighting& seen,
                           const std::optional<Offering>& offering,
                           const ProviderSettings& settings) {
  if (is_final(order.status.state) || !order.stop.empty()) return std::nullopt;
  const JobHead& head = seen.posting.head;
  if (order.stage == Stage::handed) {
    order.stop = why_stop(seen);
    if (order.stop.empty()) return std::nullopt;
    return News{head.state == State::cancelled ? FeedKind::cancel : FeedKind::closed};
  }
  // The chain is further than this book has taken the job, so it may have run.
  if (head.started_at || !order.signature.empty() ||
      (head.queued_at && order.stage == Stage::found)) {
    return end(
        order, Stage::forgotten, JobState::lost,
        "the site has lost its record of the job, which may have run, and will not start it again");
  }
  if (is_final(head.state)) return end(order, Stage::declined, JobState::cancelled, why_stop(seen));
  return offering ? judge(order, seen, *offering, settings) : std::nullopt;
}

}  // namespace spillway::chain

#include "core/request/amendment.hpp"

#include <fmt/core.h>

#include "core/base/input_limits.hpp"
#include "core/crypto/peek.hpp"

namespace spillway {

void describe(Json& json, Amendment& amendment) {
  json.version(1);
  json.field("ledger", amendment.ledger);
  json.field("site", amendment.site);
  json.field("request", amendment.request);
  json.field("number", amendment.number);
  json.field("expires_at", amendment.expires_at);
  json.sparse("name", amendment.name);
  json.field("partition", amendment.partition);
  json.sparse("class", amendment.priority_class);
  json.field("resources", amendment.resources);
  json.sparse("throttle", amendment.throttle);
  json.field("prices", amendment.prices);
  json.sparse("preemptible", amendment.preemptible);
  json.field("ceiling", amendment.ceiling);
}

std::string sign_amendment(const Amendment& amendment, const SecretKey& key) {
  return sign_jws(Signed::amendment, to_json(amendment), key);
}

Result<Amendment> peek_amendment(std::string_view compact) {
  return peek_as<Amendment>(Signed::amendment, compact);
}

Result<OpenedAmendment> open_amendment(std::string_view compact) {
  if (compact.size() > limits::amendment_bytes) {
    return fail(Reason::too_large, fmt::format("an amendment has at most {} bytes, but this has {}",
                                               limits::amendment_bytes, compact.size()));
  }
  const auto signer = claimed_signer(Signed::amendment, compact);
  if (!signer) return fail(Reason::invalid, "it is not a signed amendment");
  const auto payload = verify_jws(Signed::amendment, compact, *signer);
  if (!payload) return fail(payload.error());
  auto terms = from_json<Amendment>(*payload, UnknownFields::refuse);
  if (!terms) return fail(terms.error());
  if (terms->number < 1 || terms->number > limits::amendments) {
    return fail(Reason::too_large,
                fmt::format("a job's amendments count from 1 to {}", limits::amendments),
                "cancel a job that must change more often, and submit it anew");
  }
  if (terms->ceiling < Money{} || terms->resources.minutes < 1 || !terms->resources.memory)
    return fail(Reason::invalid, "the amendment has a negative ceiling, or no time or memory");
  const JobSpec spec{.name = terms->name,
                     .partition = terms->partition,
                     .priority_class = terms->priority_class,
                     .script = {"#!"},
                     .resources = terms->resources,
                     .array = Array{"0", terms->throttle}};
  if (auto sound = check_spec(spec); !sound) return fail(sound.error());
  return OpenedAmendment{std::move(*terms), *signer};
}

Amendment terms_of(const JobRequest& request) {
  const JobSpec& spec = request.spec;
  return {.ledger = request.ledger,
          .site = request.site,
          .name = spec.name,
          .partition = spec.partition,
          .priority_class = spec.priority_class,
          .resources = spec.resources,
          .throttle = spec.array ? spec.array->throttle : 0,
          .prices = request.prices,
          .preemptible = request.preemptible,
          .ceiling = request.ceiling};
}

JobRequest amended(JobRequest request, const Amendment& amendment) {
  JobSpec& spec = request.spec;
  spec.name = amendment.name;
  spec.partition = amendment.partition;
  spec.priority_class = amendment.priority_class;
  spec.resources = amendment.resources;
  if (spec.array) spec.array->throttle = amendment.throttle;
  request.prices = amendment.prices;
  request.preemptible = amendment.preemptible;
  request.ceiling = amendment.ceiling;
  return request;
}

bool reshapes(const JobRequest& before, const JobRequest& after) {
  const auto shape_of = [](const JobRequest& request) {
    Amendment terms = terms_of(request);
    terms.name.clear();
    terms.resources.minutes.reset();
    terms.throttle = 0;
    terms.ceiling = {};
    return terms;
  };
  return shape_of(before) != shape_of(after);
}

bool lengthens(const JobRequest& before, const JobRequest& after) {
  return after.spec.resources.minutes > before.spec.resources.minutes;
}

Result<std::optional<Quote>> check_amendment(const JobRequest& before, const JobRequest& after,
                                             const Offering& offering) {
  if (reshapes(before, after) || lengthens(before, after)) {
    auto quoted = check_terms(after, offering);
    if (!quoted) return fail(quoted.error());
    return std::move(*quoted);
  }
  if (after.ceiling > after.spec.max_cost.value_or(after.ceiling))
    return fail(Reason::invalid, "the ceiling is over the job's --max-cost, which cannot change",
                "run the tasks that it leaves with `spillway resubmit --failed`");
  return std::nullopt;
}

Result<void> check_change_after_start(const JobRequest& before, const JobRequest& after) {
  if (!reshapes(before, after) && before.spec.name == after.spec.name) return {};
  return fail(Reason::conflict, "the job has started, so only its time and its throttle can change",
              "cancel it, and run it again with `spillway resubmit`");
}

}  // namespace spillway

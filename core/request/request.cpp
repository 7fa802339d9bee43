#include "core/request/request.hpp"

#include <fmt/core.h>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "core/crypto/jws.hpp"
#include "core/crypto/peek.hpp"
#include "core/job/containers.hpp"

namespace spillway {

void describe(Json& json, Move& move) {
  json.field("after_seconds", move.after);
  json.sparse("number", move.number);
  json.sparse("first", move.first);
}

void describe(Json& json, JobRequest& request) {
  json.version(1);
  json.field("ledger", request.ledger);
  json.field("site", request.site);
  json.field("tenant", request.tenant);
  json.field("request_id", request.request_id);
  json.sparse("intent", request.intent);
  json.field("expires_at", request.expires_at);
  json.field("spec", request.spec);
  json.field("prices", request.prices);
  json.sparse("preemptible", request.preemptible);
  json.field("currency", request.currency);
  json.field("ceiling", request.ceiling);
  json.sparse("grants", request.grants);
  json.sparse("head_grant", request.head_grant);
  json.sparse("move", request.move);
}

std::string sign_request(const JobRequest& request, const SecretKey& key) {
  return sign_jws(Signed::request, to_json(request), key);
}

Result<JobRequest> peek_request(std::string_view compact) {
  return peek_as<JobRequest>(Signed::request, compact);
}

Result<JobRequest> open_request(std::string_view compact, const PublicKey& key) {
  if (compact.size() > limits::signed_request_bytes) {
    return fail(Reason::too_large, fmt::format("the signed request has {} bytes", compact.size()),
                fmt::format("keep it within {}", limits::signed_request_bytes));
  }
  const auto payload = verify_jws(Signed::request, compact, key);
  if (!payload) return fail(payload.error());
  auto request = from_json<JobRequest>(*payload, UnknownFields::refuse);
  if (!request) return request;
  const std::string& id = request->request_id;
  if (id.empty() || id.size() > limits::label_bytes || printable(id) != id) {
    return fail(Reason::invalid, fmt::format("{} cannot be a request id", in_quotes(id)),
                fmt::format("use 1 to {} printable characters", limits::label_bytes));
  }
  if (request->intent.size() > limits::label_bytes || request->ceiling < Money{}) {
    return fail(Reason::invalid, "the request has an overlong intent or a negative ceiling");
  }
  if (auto checked = check_spec(request->spec); !checked) return fail(checked.error());
  if (const auto& move = request->move) {
    if (move->after <= Seconds{} || move->after > limits::request_lifetime || move->number < 0 ||
        move->number > limits::moves ||
        (move->number == 0 ? !move->first.empty() : !is_sha256(move->first)))
      return fail(Reason::invalid, "the request's move has an impossible time, number or digest");
    if (auto free = check_movable(request->spec); !free) return fail(free.error());
  }
  return request;
}

Result<void> check_movable(const JobSpec& spec) {
  const char* tie = nullptr;
  if (!spec.conditions.dependencies.empty() || spec.conditions.singleton)
    tie = "waits for other jobs";
  if (spec.workflow || !spec.site_folder.empty()) tie = "is part of a workflow";
  if (spec.rerun_of || !spec.sealed_for.empty()) tie = "needs what its first run left";
  if (tie == nullptr) return {};
  return fail(Reason::invalid, fmt::format("the job {} at its site, so it cannot move", tie),
              "leave out --move-after");
}

Result<void> check_features(const JobSpec& spec, bool by_member, const Features& listed,
                            std::string_view who) {
  const std::initializer_list<std::pair<Feature, bool>> needs{
      {Feature::arrays, spec.array.has_value()},
      {Feature::dependencies, !spec.conditions.dependencies.empty()},
      {Feature::inputs, spec.inputs.has_value()},
      {Feature::workflows, spec.workflow},
      {Feature::secrets, !spec.secrets.empty()},
      {Feature::members, by_member},
      {Feature::pull_secrets, spec.secrets.contains(pull_secret_variable(0))},
      {Feature::runs, spec.runs.has_value()},
      {Feature::max_cost, spec.max_cost.has_value()},
      {Feature::reruns, spec.rerun_of || !spec.whole_array.empty() || !spec.sealed_for.empty()}};
  for (const auto& [feature, needed] : needs) {
    if (!needed || supports(listed, feature)) continue;
    return fail(
        Reason::not_offered,
        fmt::format("the job needs the feature '{}', which {} lacks", name_of(feature), who),
        "do without it, or ask its operator to upgrade Spillway");
  }
  return {};
}

}  // namespace spillway

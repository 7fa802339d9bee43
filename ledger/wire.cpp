#include "ledger/wire.hpp"

#include <algorithm>

namespace spillway::ledger {
namespace {

std::int64_t status_of(Reason reason) {
  switch (reason) {
    case Reason::invalid:
      return 400;
    case Reason::unauthenticated:
      return 401;
    case Reason::insufficient_credit:
      return 402;
    case Reason::forbidden:
      return 403;
    case Reason::not_found:
      return 404;
    case Reason::conflict:
    case Reason::out_of_sequence:
      return 409;
    case Reason::too_large:
      return 413;
    case Reason::not_offered:
      return 422;
    case Reason::unavailable:
      return 503;
    case Reason::internal:
      break;
  }
  return 500;
}

}  // namespace

void describe(Json& json, Call& call) {
  json.version(1);
  json.field("method", call.method);
  json.field("target", call.target);
  json.field("body_sha256", call.body_sha256);
  json.field("nonce", call.nonce);
  json.field("epoch", call.epoch);
  json.field("uptime_ms", call.uptime);
}

void describe(Json& json, Problem& problem) {
  if (!json.reading()) {
    std::string title{name_of(problem.error.reason)};
    std::string type = "urn:spillway:problem:" + title;
    std::ranges::replace(title, '_', ' ');
    std::string detail = to_string(problem.error);
    json.field("type", type);
    json.field("title", title);
    json.field("detail", detail);
  }
  json.field("status", problem.status);
  json.field("reason", problem.error.reason);
  json.field("cause", problem.error.cause);
  json.field("fix", problem.error.fix);
  json.sparse("stale", problem.stale);
}

Problem problem_of(Error error) {
  return {.status = status_of(error.reason), .error = std::move(error)};
}

}  // namespace spillway::ledger

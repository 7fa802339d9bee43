#include "ledger/client/caller.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/crypto/jws.hpp"
#include "ledger/input_limits.hpp"

namespace spillway::ledger {
namespace {

constexpr int tries_when_stale = 2;
constexpr Millis uptime_max = std::chrono::years{1000};

}  // namespace

Caller::Caller(Endpoint endpoint, std::optional<SecretKey> key, const std::atomic<bool>* abort)
    : url_(endpoint.url),
      key_(key),
      http_({.base_url = std::move(endpoint.url),
             .ca_file = std::move(endpoint.ca_file),
             .response_bytes_max = limits::reply_bytes,
             .abort = abort}) {}

Result<Info> Caller::info() {
  auto info = get_public<Info>("/v1/info");
  if (info) boot_ = Boot{info->epoch, std::clamp(info->uptime, {}, uptime_max), clock_.ticks()};
  return info;
}

Result<http::Response> Caller::send_signed(http::Request request) {
  if (!key_) return fail(Reason::unauthenticated, "this call needs a key", "give your key file");
  Call call{
      .method = request.method, .target = request.target, .body_sha256 = sha256_hex(request.body)};
  for (int tries = 1;; ++tries) {
    if (!boot_) {
      if (const auto learnt = info(); !learnt) return fail(learnt.error());
    }
    call.nonce = random_hex(12);
    call.epoch = boot_->epoch;
    call.uptime = boot_->uptime + (clock_.ticks() - boot_->heard_at);
    request.authorization =
        std::string{authorization_prefix} + sign_jws(Signed::call, to_json(call), *key_);
    auto response = http_.send(request);
    if (!response || response->status == 200 || response->carrier) return response;
    const Problem problem = problem_in(*response);
    if (!problem.stale) return response;
    boot_.reset();
    if (tries == tries_when_stale)
      return fail(Reason::unavailable, problem.error.cause, "try again");
  }
}

Result<std::string> Caller::exchange(const std::string& method, const std::string& target,
                                     std::string_view parcel, Seconds linger) {
  auto response =
      send_signed({.method = method,
                   .target = fmt::format("{}{}wait={}", target, target.contains('?') ? '&' : '?',
                                         linger.count()),
                   .body = parcel,
                   .content_type = parcel_type,
                   .linger = linger});
  if (!response) return fail(response.error());
  if (response->status != 200) return fail(problem_in(*response).error);
  return std::move(response->body);
}

Result<std::shared_ptr<http::Carrier>> Caller::upgrade(const std::string& target) {
  const auto response = send_signed({.method = "GET", .target = target, .wants_websocket = true});
  if (!response) return fail(response.error());
  if (!response->carrier) return fail(problem_in(*response).error);
  return response->carrier;
}

Problem Caller::problem_in(const http::Response& response) const {
  if (auto problem = from_json<Problem>(response.body)) {
    for (std::string* text : {&problem->error.cause, &problem->error.fix}) {
      *text = printable(shortened(*text, limits::small_body_bytes));
    }
    return *problem;
  }
  // So a proxy speaks of a ledger that is down.
  const bool outage = response.status >= 500 || response.status == 408 || response.status == 429;
  return {.status = response.status,
          .error = not_a_ledger(outage ? Reason::unavailable : Reason::invalid,
                                fmt::format("HTTP status {}", response.status))};
}

Error Caller::not_a_ledger(Reason reason, const std::string& sign) const {
  return {reason, fmt::format("{} did not answer as a Spillway ledger does: {}", url_, sign),
          "check the URL, any proxy, and that the ledger is running"};
}

}  // namespace spillway::ledger

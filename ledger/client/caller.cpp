#include "ledger/client/caller.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/crypto/jws.hpp"
#include "ledger/input_limits.hpp"

namespace spillway::ledger {
namespace {

constexpr int tries_when_stale = 2;
constexpr Millis uptime_max = std::chrono::years{1000};

// A frozen ledger takes connections, and says nothing.
constexpr Seconds patience_among_several{3};

}  // namespace

std::vector<std::string> urls_in(std::string_view list) {
  std::vector<std::string> urls;
  for (const std::string_view each : split_at(list, ',')) {
    if (!trimmed(each).empty()) urls.emplace_back(trimmed(each));
  }
  return urls.empty() ? std::vector{std::string{list}} : urls;
}

Caller::Caller(const Endpoint& endpoint, std::optional<SecretKey> key,
               const std::atomic<bool>* abort)
    : key_(key) {
  for (const std::string& url : urls_in(endpoint.url)) {
    ledgers_.emplace_back(url, http::Client::Options{.base_url = url,
                                                     .ca_file = endpoint.ca_file,
                                                     .response_bytes_max = limits::reply_bytes,
                                                     .abort = abort});
  }
}

Result<http::Response> Caller::to_any(const std::function<Result<http::Response>()>& send) {
  const auto has_failed = [](const Result<http::Response>& response) {
    return response ? response->status > 500 : response.error().reason == Reason::unavailable;
  };
  auto first = send();
  if (ledgers_.size() == 1 || !has_failed(first)) return first;
  for (std::size_t tried = 1;; ++tried) {
    present_ = (present_ + 1) % ledgers_.size();
    boot_.reset();
    if (tried == ledgers_.size()) return first;
    if (auto response = send(); !has_failed(response)) return response;
  }
}

Result<http::Response> Caller::ask_for_boot() {
  http::Request request{.method = "GET", .target = "/v1/info"};
  if (ledgers_.size() > 1) request.patience = patience_among_several;
  auto response = ledgers_.at(present_).http.send(request);
  if (const auto info = read<Info>(response))
    boot_ = Boot{info->epoch, std::clamp(info->uptime, {}, uptime_max), clock_.ticks()};
  return response;
}

Result<Info> Caller::info() {
  return read<Info>(to_any([&] { return ask_for_boot(); }));
}

Result<http::Response> Caller::send_public(const http::Request& request) {
  return to_any([&] {
    if (ledgers_.size() > 1 && !boot_) {
      if (auto asked = ask_for_boot(); !asked || asked->status != 200) return asked;
    }
    return ledgers_.at(present_).http.send(request);
  });
}

Result<http::Response> Caller::send_signed(http::Request request) {
  if (!key_) return fail(Reason::unauthenticated, "this call needs a key", "give your key file");
  Call call{
      .method = request.method, .target = request.target, .body_sha256 = sha256_hex(request.body)};
  return to_any([&]() -> Result<http::Response> {
    for (int tries = 1;; ++tries) {
      if (!boot_) {
        auto asked = ask_for_boot();
        if (!asked || asked->status != 200) return asked;
        if (!boot_) return fail(read<Info>(asked).error());
      }
      call.nonce = random_hex(12);
      call.epoch = boot_->epoch;
      call.uptime = boot_->uptime + (clock_.ticks() - boot_->heard_at);
      request.authorization =
          std::string{authorization_prefix} + sign_jws(Signed::call, to_json(call), *key_);
      auto response = ledgers_.at(present_).http.send(request);
      if (!response || response->status == 200 || response->carrier) return response;
      const Problem problem = problem_in(*response);
      if (!problem.stale) return response;
      boot_.reset();
      if (tries == tries_when_stale)
        return fail(Reason::unavailable, problem.error.cause, "try again");
    }
  });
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
  return {reason, fmt::format("{} did not answer as a Spillway ledger does: {}", url(), sign),
          "check the URL, any proxy, and that the ledger is running"};
}

}  // namespace spillway::ledger

// Signs calls to a ledger and reads its answers. For one thread at a time.
#pragma once

#include <optional>
#include <string>
#include <type_traits>

#include "adapters/http/client.hpp"
#include "adapters/loop/loop.hpp"
#include "ledger/client/client.hpp"
#include "ledger/wire.hpp"

namespace spillway::ledger {

class Caller {
 public:
  Caller(Endpoint endpoint, std::optional<SecretKey> key, const std::atomic<bool>* abort);

  Result<Info> info();

  template <class T>
  Result<T> get_public(const std::string& target) {
    return read<T>(http_.send({.method = "GET", .target = target}));
  }

  template <class T>
  Result<T> post_public(const std::string& target, const std::string& body) {
    return read<T>(http_.send({.method = "POST", .target = target, .body = body}));
  }

  template <class T>
  Result<T> get(const std::string& target, Seconds linger = {}) {
    return read<T>(send_signed({.method = "GET", .target = target, .linger = linger}));
  }

  template <class T, class Body>
  Result<T> send(const std::string& method, const std::string& target, const Body& body) {
    const std::string text = to_json(body);
    return read<T>(send_signed({.method = method, .target = target, .body = text}));
  }

  // For the relay, whose bodies are no JSON.
  Result<std::string> exchange(const std::string& method, const std::string& target,
                               std::string_view parcel, Seconds linger);

  Result<std::shared_ptr<http::Carrier>> upgrade(const std::string& target);

 private:
  // What the ledger said of its boot, and when by our own clock.
  struct Boot {
    std::string epoch;
    Millis uptime;
    Ticks heard_at;
  };

  template <class T>
  Result<T> read(const Result<http::Response>& response) {
    if (!response) return fail(response.error());
    if (response->status != 200) return fail(problem_in(*response).error);
    auto value = from_json<std::conditional_t<std::is_void_v<T>, Nothing, T>>(response->body);
    if (!value) return fail(not_a_ledger(Reason::invalid, value.error().cause));
    if constexpr (std::is_void_v<T>) {
      return {};
    } else {
      return value;
    }
  }

  Result<http::Response> send_signed(http::Request request);
  [[nodiscard]] Problem problem_in(const http::Response& response) const;
  [[nodiscard]] Error not_a_ledger(Reason reason, const std::string& sign) const;

  std::string url_;
  std::optional<SecretKey> key_;
  http::Client http_;
  SystemClock clock_;
  std::optional<Boot> boot_;
};

}  // namespace spillway::ledger

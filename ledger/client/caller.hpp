// Signs calls to a market's ledger and reads its answers. Of several ledgers it keeps to one until
// that fails, and then tries each of the others. For one thread at a time.
#pragma once

#include <deque>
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
  Caller(const Endpoint& endpoint, std::optional<SecretKey> key, const std::atomic<bool>* abort);

  Result<Info> info();
  [[nodiscard]] const std::string& url() const { return ledgers_.at(present_).url; }

  template <class T>
  Result<T> get_public(const std::string& target) {
    return read<T>(send_public({.method = "GET", .target = target}));
  }

  template <class T>
  Result<T> post_public(const std::string& target, const std::string& body) {
    return read<T>(send_public({.method = "POST", .target = target, .body = body}));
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

  struct Ledger {
    Ledger(std::string its_url, http::Client::Options options)
        : url(std::move(its_url)), http(std::move(options)) {}
    std::string url;
    http::Client http;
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

  Result<http::Response> send_public(const http::Request& request);
  Result<http::Response> send_signed(http::Request request);
  Result<http::Response> to_any(const std::function<Result<http::Response>()>& send);
  Result<http::Response> ask_for_boot();
  [[nodiscard]] Problem problem_in(const http::Response& response) const;
  [[nodiscard]] Error not_a_ledger(Reason reason, const std::string& sign) const;

  std::deque<Ledger> ledgers_;
  std::size_t present_ = 0;
  std::optional<SecretKey> key_;
  SystemClock clock_;
  std::optional<Boot> boot_;
};

}  // namespace spillway::ledger

// The real server on a thread of its own, and ways to talk to it.
#pragma once

#include <thread>

#include "adapters/files/files.hpp"
#include "ledger/client/market.hpp"
#include "ledger/server/service.hpp"
#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {

// A TCP socket on loopback whose reads give up after a while.
class Socket {
 public:
  static Socket to(const std::string& url);
  static Socket listening();

  [[nodiscard]] std::string address() const;
  [[nodiscard]] Socket accepted() const;
  void write(std::string_view text) const;
  // Reads until the text holds `end` or the other side closes, which it marks with "<closed>".
  [[nodiscard]] std::string read_until(std::string_view end = "<closed>") const;

 private:
  explicit Socket(int number);
  Fd fd_;
};

// While it runs, the world's books belong to the server's thread.
struct Running : World {
  ~Running() { stop(); }

  void start(http::ServerOptions options = {});  // Again on the same port, if it ran before.
  void stop();
  [[nodiscard]] Client client(const std::string& name) const { return {{url}, key_of(name)}; }
  [[nodiscard]] Call call(const std::string& method, const std::string& target,
                          const std::string& body = {}) const;
  // The text of a request with this signed call in its header.
  static std::string head_for(const Call& call, const std::string& name,
                              const std::string& more = {});

  std::int64_t calls_per_second = limits::calls_per_second;
  std::string url;
  std::unique_ptr<http::Server> server;
  std::optional<Service> service;
  std::jthread thread;
};

std::string authorization(const Call& call, const std::string& name);

// One answer of a port.
template <class T>
struct Awaited {
  Reply<T> reply() {
    return [this](Result<T> answer) { result = std::move(answer); };
  }
  Result<T> on(Loop& loop) {
    if (!result) loop.run_ready(20s);
    REQUIRE(result.has_value());
    return *std::exchange(result, std::nullopt);
  }

  std::optional<Result<T>> result;
};

}  // namespace spillway::ledger

// An HTTP/1.1 server on one thread. A request that waits for its answer holds no thread.
#pragma once

#include <cstdint>
#include <expected>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "adapters/http/response.hpp"
#include "core/base/error.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/time.hpp"

namespace spillway::http {

// A request up to its body.
struct Head {
  std::string method;
  std::string target;             // As it was sent.
  std::vector<std::string> path;  // Decoded, as is the query.
  std::map<std::string, std::string> query;
  std::string authorization;
  bool wants_websocket = false;
};

// A request that awaits its one answer. Dropping it unanswered closes the connection.
class Exchange {
 public:
  virtual ~Exchange() = default;
  virtual void respond(Response response) = 0;
  // In place of a response. `take` is not called if the handshake fails.
  virtual void upgrade(std::function<void(std::shared_ptr<WebSocket>)> take) = 0;
  [[nodiscard]] virtual bool abandoned() = 0;  // The client has hung up.
};

struct Admission {
  std::size_t body_bytes_max = 0;
  std::function<void(std::string body, std::shared_ptr<Exchange> exchange)> handle;
  std::string client;  // Whose share of the server the request takes. Empty for anyone's.
};

class Handler {
 public:
  virtual ~Handler() = default;
  // Decides before any of the body is read.
  virtual std::expected<Admission, Response> admit(Head head) = 0;
  // Words a refusal that the server makes itself.
  virtual Response refusal(int status, Error error) = 0;
};

struct ServerOptions {
  std::string listen;  // HOST:PORT. Port 0 takes a free one.
  std::string tls_certificate_file;
  std::string tls_key_file;
  bool plain_beyond_loopback = false;

  // At either limit a new connection takes the place of the one that has been idle longest.
  std::size_t connections_max = 8192;
  std::size_t connections_per_address_max = 2048;  // Not behind a proxy.
  std::size_t calls_per_client_max = 1024;         // Under way at one time.
  std::uint32_t header_bytes_max = 16 * limits::kib;
  std::size_t large_bodies_bytes_max = 512 * limits::mib;  // All that are held at one time.
  std::size_t large_bodies_per_client_bytes_max = 128 * limits::mib;
  Millis patience = Seconds{10};  // For a handshake, a first header, and the start of each body.
  Millis idle_max = Seconds{120};
  std::size_t bytes_per_second_min = 16 * limits::kib;  // A body gets the time that this takes.
};

class Server {
 public:
  // Plain HTTP on an address beyond loopback is `forbidden`, unless the options allow it.
  static Result<std::unique_ptr<Server>> listen(ServerOptions options);
  virtual ~Server() = default;

  [[nodiscard]] virtual std::string url() const = 0;

  // Serves until `stop`, which any thread may call.
  virtual void run(Handler& handler) = 0;
  virtual void stop() = 0;
  virtual void stop_on_signals() = 0;  // SIGTERM and SIGINT.

  // On each SIGHUP. A certificate that cannot be read leaves the old one in place.
  virtual void renew_certificate_on_signal(std::function<void(Result<void>)> tell) = 0;

  // Both run `work` on the serving thread; `soon`, after the requests that have already arrived.
  virtual void soon(std::function<void()> work) = 0;
  virtual void every(Millis period, std::function<void()> work) = 0;
};

}  // namespace spillway::http

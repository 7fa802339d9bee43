// Blocking HTTP calls over one kept-alive connection. For one thread at a time.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "adapters/http/response.hpp"
#include "core/base/error.hpp"
#include "core/base/time.hpp"

namespace spillway::http {

struct Request {
  std::string method;
  std::string target;  // The path and query, already escaped.
  std::string authorization;
  std::string_view body;
  std::string content_type = "application/json";
  Seconds linger{};                 // How long the server may rightly take to start its answer.
  bool wants_websocket = false;     // On a connection of its own.
  std::optional<Seconds> patience;  // For all of it, in place of the usual quarter of an hour.
};

// It honours https_proxy and no_proxy, and refuses plain http to anything but loopback.
class Client {
 public:
  struct Options {
    std::string base_url;
    std::string ca_file;  // Empty for the system's authorities.
    std::size_t response_bytes_max = 0;
    Seconds silence_max{30};  // A connection that carries nothing for longer is dead.
    const std::atomic<bool>* abort = nullptr;
  };

  explicit Client(Options options);
  ~Client();

  // Any answer is a success, whatever its status. It carries no headers.
  Result<Response> send(const Request& request);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// Whether a base URL is one for TLS, or why a client would refuse it.
Result<bool> check_url(const std::string& text);

// Makes any text safe as one path segment or query value.
std::string escaped(std::string_view text);

}  // namespace spillway::http

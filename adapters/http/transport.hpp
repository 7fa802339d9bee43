// What a WebSocket runs over. Beast is compiled once for this, and not for each kind of connection.
#pragma once

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/buffer.hpp>
#include <boost/beast/http/message.hpp>
#include <memory>
#include <vector>

#include "adapters/http/response.hpp"
#include "adapters/http/websocket.hpp"

namespace spillway::http {

class Transport {
 public:
  using Done = std::move_only_function<void(boost::system::error_code, std::size_t)>;
  virtual ~Transport() = default;

  // Neither calls `done` before it has returned.
  virtual void read_some(boost::asio::mutable_buffer into, Done done) = 0;
  virtual void write_some(std::vector<boost::asio::const_buffer> parts, Done done) = 0;
  virtual void shut() = 0;
  virtual boost::asio::any_io_executor executor() = 0;
};

// `take` is not called if the handshake fails.
void accept_websocket(std::shared_ptr<Transport> transport,
                      const boost::beast::http::request_header<>& request,
                      std::function<void(std::shared_ptr<WebSocket>)> take);

struct Handshake {
  std::string host;
  std::string target;
  std::string authorization;
};

// `take` gets a socket, or else the server's refusal. That has the status 0 if there was no answer.
void connect_websocket(std::shared_ptr<Transport> transport, const Handshake& handshake,
                       std::function<void(std::shared_ptr<WebSocket>, Response)> take);

}  // namespace spillway::http

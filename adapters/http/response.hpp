#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "adapters/http/websocket.hpp"

namespace spillway::http {

struct Response {
  int status = 200;
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
  std::shared_ptr<Carrier> carrier;  // For a client that has been granted a WebSocket.
};

}  // namespace spillway::http

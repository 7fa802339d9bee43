#pragma once

#include <string>
#include <utility>
#include <vector>

namespace spillway::http {

struct Response {
  int status = 200;
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
};

}  // namespace spillway::http

// A client's WebSocket, over a connection that libcurl has made, with its TLS and its proxy.
#pragma once

#include "adapters/curl/curl.hpp"
#include "adapters/http/response.hpp"
#include "core/base/error.hpp"

namespace spillway::http {

// The response has the carrier, unless it is a refusal.
Result<Response> open_carrier(curl::Owned<CURL, curl_easy_cleanup> connected,
                              const std::string& url, const std::string& authorization);

}  // namespace spillway::http

// Serves a few pages of plain text, such as /metrics, on a thread of its own and with no login.
#pragma once

#include <functional>
#include <thread>

#include "adapters/http/server.hpp"

namespace spillway::metrics {

class Port final : http::Handler {
 public:
  using Pages = std::map<std::string, std::function<Result<std::string>()>>;  // An error is a 503.

  // Null for an empty address. `setting` is where that was given.
  static Result<std::unique_ptr<Port>> open(const std::string& listen, std::string_view setting,
                                            Pages pages);
  Port(std::unique_ptr<http::Server> server, Pages pages)
      : server_(std::move(server)),
        pages_(std::move(pages)),
        thread_([this] { server_->run(*this); }) {}
  ~Port() override { server_->stop(); }

 private:
  std::expected<http::Admission, http::Response> admit(http::Head head) override;
  http::Response refusal(int status, Error error) override;

  std::unique_ptr<http::Server> server_;
  Pages pages_;
  std::jthread thread_;
};

}  // namespace spillway::metrics

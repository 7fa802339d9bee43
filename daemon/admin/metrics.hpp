// Serves /metrics for Prometheus, and /healthz.
#pragma once

#include <functional>
#include <thread>

#include "adapters/http/server.hpp"
#include "daemon/admin/command.hpp"

namespace spillway {

class MetricsServer final : http::Handler {
 public:
  using Ask = std::function<Result<AdminAnswer>(const AdminCommand&)>;

  static Result<std::unique_ptr<MetricsServer>> start(const std::string& listen, Ask ask);
  MetricsServer(std::unique_ptr<http::Server> server, Ask ask)
      : server_(std::move(server)),
        ask_(std::move(ask)),
        thread_([this] { server_->run(*this); }) {}
  ~MetricsServer() override { server_->stop(); }

 private:
  std::expected<http::Admission, http::Response> admit(http::Head head) override;
  http::Response refusal(int status, Error error) override;
  http::Response answer(bool metrics);

  std::unique_ptr<http::Server> server_;
  Ask ask_;
  std::jthread thread_;
};

}  // namespace spillway

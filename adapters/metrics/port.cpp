#include "adapters/metrics/port.hpp"

#include <fmt/format.h>

#include <ranges>

#include "adapters/log/log.hpp"

namespace spillway::metrics {
namespace {

constexpr std::size_t connections_max = 64;

http::Response plain(int status, std::string text) {
  return {status,
          {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"},
           {"X-Content-Type-Options", "nosniff"}},
          std::move(text)};
}

}  // namespace

Result<std::unique_ptr<Port>> Port::open(const std::string& listen, std::string_view setting,
                                         Pages pages) {
  if (listen.empty()) return nullptr;
  auto server = http::Server::listen(
      {.listen = listen, .plain_beyond_loopback = true, .connections_max = connections_max});
  if (!server) {
    return fail(server.error().reason, fmt::format("{}: {}", setting, server.error().cause),
                server.error().fix);
  }
  log::info("metrics are at {}/metrics", (*server)->url());
  return std::make_unique<Port>(std::move(*server), std::move(pages));
}

http::Response Port::refusal(int status, Error error) {
  return plain(status, to_string(error) + "\n");
}

std::expected<http::Admission, http::Response> Port::admit(http::Head head) {
  const auto page = pages_.find(head.path.size() == 1 ? head.path[0] : "");
  if (head.method != "GET" || page == pages_.end())
    return std::unexpected{
        plain(404, fmt::format("GET /{}\n", fmt::join(std::views::keys(pages_), " or /")))};
  return http::Admission{
      .handle = [this, page](const std::string&, const std::shared_ptr<http::Exchange>& exchange) {
        auto text = page->second();
        exchange->respond(text ? plain(200, std::move(*text)) : refusal(503, text.error()));
      }};
}

}  // namespace spillway::metrics

#include "tests/unit/ledger/running.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include "adapters/log/log.hpp"
#include "core/crypto/jws.hpp"

namespace spillway::ledger {
namespace {

sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET,
          .sin_port = htons(static_cast<std::uint16_t>(port)),
          .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

}  // namespace

Socket::Socket(int number) : fd_(number) {
  const timeval patience{.tv_sec = 20};
  REQUIRE(setsockopt(number, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0);
}

Socket Socket::to(const std::string& url) {
  Socket made{socket(AF_INET, SOCK_STREAM, 0)};
  const sockaddr_in place = loopback(std::stoi(url.substr(url.rfind(':') + 1)));
  REQUIRE(connect(made.fd_.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place) == 0);
  return made;
}

Socket Socket::listening() {
  Socket made{socket(AF_INET, SOCK_STREAM, 0)};
  const sockaddr_in place = loopback(0);
  REQUIRE(bind(made.fd_.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place) == 0);
  REQUIRE(listen(made.fd_.get(), 8) == 0);
  return made;
}

std::string Socket::address() const {
  sockaddr_in place{};
  socklen_t size = sizeof place;
  getsockname(fd_.get(), reinterpret_cast<sockaddr*>(&place), &size);
  return fmt::format("127.0.0.1:{}", ntohs(place.sin_port));
}

Socket Socket::accepted() const { return Socket{accept(fd_.get(), nullptr, nullptr)}; }

void Socket::write(std::string_view text) const {
  REQUIRE(send(fd_.get(), text.data(), text.size(), MSG_NOSIGNAL) == std::ssize(text));
}

std::string Socket::read_until(std::string_view end) const {
  std::string text;
  for (char letter = 0; !text.ends_with(end); text += letter) {
    const ssize_t count = recv(fd_.get(), &letter, 1, 0);
    if (count < 0 && errno == EAGAIN) FAIL("nothing more came after: " + text);
    if (count <= 0) return text + "<closed>";
  }
  return text;
}

void Running::start(http::ServerOptions options) {
  log::set_level(log::Level::off);
  options.listen = url.empty() ? "127.0.0.1:0" : url.substr(url.rfind('/') + 1);
  server = ok(http::Server::listen(std::move(options)));
  url = server->url();
  service.emplace(*books, clock, *server, calls_per_second);
  server->every(Service::tick_period, [this] { service->tick(); });
  thread = std::jthread([this] { server->run(*service); });
}

void Running::stop() {
  if (!server) return;
  server->stop();
  thread.join();
  books->listen({});
  service.reset();
  server.reset();
}

Call Running::call(const std::string& method, const std::string& target,
                   const std::string& body) const {
  const Info info = ok(Client({url}, std::nullopt).info());
  return {method, target, sha256_hex(body), random_hex(8), info.epoch, info.uptime};
}

std::string Running::head_for(const Call& call, const std::string& name, const std::string& more) {
  return fmt::format("{} {} HTTP/1.1\r\nAuthorization: {}\r\n{}\r\n", call.method, call.target,
                     authorization(call, name), more);
}

std::string authorization(const Call& call, const std::string& name) {
  return "Spillway " + sign_jws(Signed::call, to_json(call), key_of(name));
}

}  // namespace spillway::ledger

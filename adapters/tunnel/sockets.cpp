#include "adapters/tunnel/sockets.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <memory>
#include <system_error>

namespace spillway {
namespace {

using Places = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Places place_of(const std::string& address, std::int64_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found) != 0)
    errno = EINVAL;
  return {found, freeaddrinfo};
}

void set_option(const Fd& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

Fd tcp_socket(int family) {
  Fd made{socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  if (made) set_option(made, IPPROTO_TCP, TCP_NODELAY, 1);
  return made;
}

std::array<Fd, 2> owned(int outcome, const std::array<int, 2>& ends) {
  if (outcome != 0) throw std::system_error{errno, std::generic_category(), "cannot make a pipe"};
  return {Fd{ends[0]}, Fd{ends[1]}};
}

}  // namespace

std::array<Fd, 2> socket_pair() {
  std::array<int, 2> ends{};
  const int outcome = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  return owned(outcome, ends);
}

std::array<Fd, 2> pipe_ends() {
  std::array<int, 2> ends{};
  const int outcome = pipe2(ends.data(), O_CLOEXEC);
  return owned(outcome, ends);
}

Fd duplicate(int fd) { return Fd{fcntl(fd, F_DUPFD_CLOEXEC, 0)}; }

void stop_blocking(int fd) { fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK); }

Result<Fd> listen_on(const std::string& address, std::int64_t port) {
  // A socket of the newer kind takes both, where the machine has that kind.
  const bool is_dual = address.empty() && tcp_socket(AF_INET6);
  const char* everywhere = is_dual ? "::" : "0.0.0.0";
  const Places place = place_of(address.empty() ? everywhere : address, port);
  Fd socket = place ? tcp_socket(place->ai_family) : Fd{};
  if (socket) set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (socket && is_dual) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (!socket || bind(socket.get(), place->ai_addr, place->ai_addrlen) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0)
    return fail(Reason::unavailable,
                fmt::format("cannot listen on port {}: {}", port, errno_text()));
  stop_blocking(socket.get());
  return socket;
}

std::int64_t port_of(const Fd& socket) {
  sockaddr_in6 place{};  // Both kinds have the port at one offset.
  socklen_t size = sizeof place;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&place), &size);
  return ntohs(place.sin6_port);
}

Fd accept_from(const Fd& listener) {
  return Fd{accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)};
}

Result<Fd> connect_to(const std::string& address, std::int64_t port, Seconds patience) {
  const Places place = place_of(address, port);
  Fd socket = place ? tcp_socket(place->ai_family) : Fd{};
  const timeval limit{.tv_sec = patience.count()};
  if (socket) setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  if (socket && connect(socket.get(), place->ai_addr, place->ai_addrlen) == 0) return socket;
  if (errno == EINPROGRESS) errno = ETIMEDOUT;
  return fail(Reason::unavailable, errno_text());
}

}  // namespace spillway

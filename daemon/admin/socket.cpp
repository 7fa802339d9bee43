#include "daemon/admin/socket.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>

#include "adapters/process/channel.hpp"
#include "adapters/process/users.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr const char* socket_name = "admin.sock";
constexpr std::size_t message_bytes_max = 32 * limits::mib;
constexpr timeval patience{.tv_sec = 60};

using Response = Outcome<AdminAnswer>;

// For the audit log. Behind sudo, the login's uid still tells who it was.
std::string caller_of(const Fd& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return "unknown";
  const auto name = [](uid_t uid) {
    const auto user = find_user(uid);
    return user ? user->name : std::to_string(uid);
  };
  constexpr uid_t unset = std::numeric_limits<uid_t>::max();
  const auto text = read_file(fmt::format("/proc/{}/loginuid", peer.pid), limits::kib);
  const auto login = static_cast<uid_t>(parse_integer(text.value_or("")).value_or(unset));
  return login == unset || login == peer.uid ? name(peer.uid)
                                             : fmt::format("{} as {}", name(login), name(peer.uid));
}

// Goes through the open folder, since a socket's own path may have only 107 bytes.
template <class Call>
Result<Fd> reach(const std::string& state_dir, Call bind_or_connect) {
  const Fd folder{open(state_dir.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)};
  if (folder) {
    sockaddr_un address{.sun_family = AF_UNIX};
    fmt::format_to(std::data(address.sun_path), "/proc/self/fd/{}/{}", folder.get(), socket_name);
    Fd end{socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    if (bind_or_connect(end.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) {
      return end;
    }
  }
  return fail(errno == EACCES ? Reason::forbidden : Reason::unavailable,
              fmt::format("{}/{}: {}", state_dir, socket_name, errno_text()));
}

void set_patience(const Fd& connection) {
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(connection.get(), SOL_SOCKET, option, &patience, sizeof patience);
  }
}

// A message that is cut short fails to parse at the other end.
void send_all(const Fd& connection, const std::string& message) {
  send(connection.get(), message.data(), message.size(), MSG_NOSIGNAL);
  shutdown(connection.get(), SHUT_WR);
}

std::string receive_all(const Fd& connection) {
  std::string message;
  std::array<char, 4 * limits::kib> buffer{};
  while (message.size() < message_bytes_max) {
    const ssize_t count = recv(connection.get(), buffer.data(), buffer.size(), 0);
    if (count <= 0) break;
    message.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return message;
}

}  // namespace

Result<std::unique_ptr<AdminServer>> AdminServer::start(const std::string& state_dir,
                                                        Handler handler) {
  unlink(fmt::format("{}/{}", state_dir, socket_name).c_str());
  auto listener = reach(state_dir, [](int end, const sockaddr* address, socklen_t size) {
    return bind(end, address, size) == 0 ? listen(end, SOMAXCONN) : -1;
  });
  if (!listener) {
    return fail(Reason::unavailable, "cannot listen on " + listener.error().cause,
                "put state_dir on a local disk that has free space");
  }
  return std::make_unique<AdminServer>(std::move(*listener), std::move(handler));
}

AdminServer::AdminServer(Fd listener, Handler handler)
    : listener_(std::move(listener)), handler_(std::move(handler)), thread_([this] { serve(); }) {}

AdminServer::~AdminServer() { shutdown(listener_.get(), SHUT_RDWR); }

void AdminServer::serve() const {
  while (true) {
    const Fd connection{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    if (!connection && errno == EINVAL) return;  // The listener was shut down.
    if (!connection) {
      std::this_thread::sleep_for(Millis{100});  // Out of descriptors, perhaps.
      continue;
    }
    set_patience(connection);
    auto command = from_json<AdminCommand>(receive_all(connection));
    if (command && is_order(command->verb)) command->by = caller_of(connection);
    const Result<AdminAnswer> answer =
        command ? handler_(*command)
                : fail(Reason::invalid, "spillwayd does not know this command",
                       "use the spillway of the same release");
    send_all(connection,
             to_json(answer ? Response{.value = *answer} : Response{.error = answer.error()}));
  }
}

Result<AdminAnswer> ask_daemon(const std::string& state_dir, const AdminCommand& command) {
  const auto connection = reach(state_dir, connect);
  if (!connection) {
    const bool forbidden = connection.error().reason == Reason::forbidden;
    return fail(
        connection.error().reason,
        fmt::format("{} ({})", forbidden ? "cannot reach spillwayd" : "spillwayd is not running",
                    connection.error().cause),
        forbidden ? "run this as root or as the daemon's user"
                  : "start it with the same config file");
  }
  set_patience(*connection);
  send_all(*connection, to_json(command));
  auto response = from_json<Response>(receive_all(*connection));
  if (response && response->value) return std::move(*response->value);
  if (response && response->error) return fail(std::move(*response->error));
  return fail(Reason::unavailable, "spillwayd did not answer", "look at its log");
}

}  // namespace spillway

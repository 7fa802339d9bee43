#include "adapters/process/launcher.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <map>

#include "adapters/process/channel.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr std::size_t word_bytes = 384;  // A tenant and its user.
constexpr const char* recast_order = "recast";
constexpr const char* recast_done = "done";
constexpr off_t tail_bytes = 2048;
// A killed child lives on while a hung file system holds it, and they must not pile up.
constexpr std::ptrdiff_t children_per_subject = 16;
constexpr Millis reap_wait{200};
constexpr Seconds launcher_wait{2};

// An order and the child's two descriptors, as one message of fixed size.
class Packet {
 public:
  static bool send(int control, const Order& order, int socket, int output) {
    Packet packet;
    order.role.copy(packet.words_[0].data(), word_bytes);
    order.subject.copy(packet.words_[1].data(), word_bytes);
    order.first_call.copy(packet.words_[2].data(), word_bytes);
    const Descriptors descriptors{socket, output};
    cmsghdr* rights = CMSG_FIRSTHDR(&packet.message_);
    rights->cmsg_len = CMSG_LEN(sizeof descriptors);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors.data(), sizeof descriptors);
    return TEMP_FAILURE_RETRY(sendmsg(control, &packet.message_, MSG_NOSIGNAL)) > 0;
  }

  // False once the daemon has gone. The child is left empty if its descriptors did not arrive.
  static bool receive(int control, Order& order, Child& child) {
    Packet packet;
    if (recvmsg(control, &packet.message_, 0) <= 0) return false;
    order = {packet.word(0), packet.word(1), packet.word(2)};
    Descriptors descriptors{-1, -1};
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&packet.message_)) {
      std::memcpy(descriptors.data(), CMSG_DATA(rights),
                  std::min(sizeof descriptors, rights->cmsg_len - CMSG_LEN(0)));
    }
    child = {Fd{descriptors[0]}, Fd{descriptors[1]}};
    return true;
  }

 private:
  using Descriptors = std::array<int, 2>;

  [[nodiscard]] std::string word(std::size_t index) const {
    return {words_.at(index).data(), strnlen(words_.at(index).data(), word_bytes)};
  }

  std::array<std::array<char, word_bytes>, 3> words_{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Descriptors))> rights_{};
  iovec data_{&words_, sizeof words_};
  msghdr message_{.msg_iov = &data_,
                  .msg_iovlen = 1,
                  .msg_control = &rights_,
                  .msg_controllen = sizeof rights_};
};

// Makes `socket` the only descriptor besides the standard three.
void keep_only(int socket) {
  dup2(socket, channel_fd);
  fcntl(channel_fd, F_SETFD, 0);
  std::vector<int> open;  // close_range would need Linux 5.9, which many clusters lack.
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    open.push_back(std::stoi(entry.path().filename()));
  }
  for (const int number : open) {
    if (number > channel_fd) close(number);
  }
}

// Blocks just the given signal, or none for 0.
sigset_t block_only(int signal) {
  sigset_t set{};
  sigemptyset(&set);
  if (signal != 0) sigaddset(&set, signal);
  pthread_sigmask(SIG_SETMASK, &set, nullptr);
  return set;
}

[[noreturn]] void run_child(const Role& role, const Order& order, const Child& child) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGTERM, SIG_DFL);
  block_only(0);
  dup2(child.output.get(), STDOUT_FILENO);
  dup2(child.output.get(), STDERR_FILENO);
  keep_only(child.socket.get());
  role.run(order);
  _exit(0);
}

// The launcher's own process. It keeps a copy of each child's socket, and takes the daemon's
// hanging up as the order to kill. A pid stays listed until it is reaped here, so it is never a
// reused one.
class Keeper {
 public:
  Keeper(std::vector<Role> roles, Recast recast)
      : roles_(std::move(roles)), recast_(std::move(recast)) {
    const sigset_t deaths = block_only(SIGCHLD);
    deaths_ = Fd{signalfd(-1, &deaths, SFD_NONBLOCK)};
  }

  void run() {
    while (step()) reap();
    for (const auto& [pid, kept] : children_) kill(pid, SIGKILL);
    const Deadline deadline = Deadline::clock::now() + reap_wait;
    while (!children_.empty() && has_input(deaths_.get(), deadline)) reap();
  }

 private:
  struct Kept {
    Order order;
    Fd socket;  // Closed once the child has been killed.
  };

  bool step() {
    std::vector<pollfd> watched{{channel_fd, POLLIN}, {deaths_.get(), POLLIN}};
    for (const auto& [pid, kept] : children_) watched.push_back({kept.socket.get(), POLLRDHUP});
    poll(watched.data(), watched.size(), -1);
    std::size_t index = 2;
    for (auto& [pid, kept] : children_) {
      if (watched[index++].revents == 0) continue;
      kill(pid, SIGKILL);
      kept.socket = Fd{};
    }
    if (watched[0].revents == 0) return true;
    Order order;
    Child child;
    if (!Packet::receive(channel_fd, order, child)) return false;
    if (!child.output) return true;
    if (const auto started = start(order, child); !started) {
      dprintf(child.output.get(), "%s\n", started.error().cause.c_str());
    }
    return true;
  }

  Result<void> start(const Order& order, Child& child) {
    if (order.role == recast_order && recast_) {
      auto roles = recast_(order.subject);
      if (!roles) return fail(roles.error());
      roles_ = std::move(*roles);
      dprintf(child.output.get(), "%s", recast_done);
      return {};
    }
    const auto role = std::ranges::find(roles_, order.role, &Role::name);
    if (role == roles_.end()) return fail(Reason::forbidden, "the launcher has no such role");
    const auto alike = [&](const auto& entry) {
      return entry.second.order.role == order.role && entry.second.order.subject == order.subject;
    };
    if (std::ranges::count_if(children_, alike) >= children_per_subject) {
      return fail(Reason::unavailable, "too many earlier ones are stuck in the kernel");
    }
    const pid_t pid = fork();
    if (pid == 0) run_child(*role, order, child);
    if (pid < 0) return fail(Reason::unavailable, "cannot fork: " + errno_text());
    children_.emplace(pid, Kept{order, std::move(child.socket)});
    return {};
  }

  void reap() {
    signalfd_siginfo ignored{};
    if (read(deaths_.get(), &ignored, sizeof ignored) < 0) return;
    for (pid_t pid = 0; (pid = waitpid(-1, nullptr, WNOHANG)) > 0;) children_.erase(pid);
  }

  std::vector<Role> roles_;
  Recast recast_;
  Fd deaths_;
  std::map<pid_t, Kept> children_;
};

[[noreturn]] void run_launcher(const std::vector<Role>& roles, const Recast& recast,
                               int control) noexcept {
  prctl(PR_SET_NAME, "spillway-launch");
  // Signals are for the daemon, which may still need its children while it stops.
  setsid();
  for (const int signal : {SIGHUP, SIGINT, SIGTERM, SIGPIPE}) std::signal(signal, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  keep_only(control);
  {
    const Fd null{open("/dev/null", O_RDWR)};
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) dup2(null.get(), stream);
  }
  clearenv();  // NOLINT(concurrency-mt-unsafe): this process has one thread.
  umask(022);
  std::filesystem::current_path("/");
  Keeper{roles, recast}.run();
  _exit(0);
}

Result<std::array<Fd, 2>> socket_pair(int type) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail(Reason::unavailable, "cannot make a socket: " + errno_text(),
                "raise the limit on open files");
  }
  return std::array{Fd{ends[0]}, Fd{ends[1]}};
}

}  // namespace

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1, nullptr);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

std::string tail_of(int output) {
  struct stat file{};
  fstat(output, &file);
  std::string text(tail_bytes, '\0');
  const ssize_t count =
      pread(output, text.data(), text.size(), std::max(off_t{0}, file.st_size - tail_bytes));
  text.resize(static_cast<std::size_t>(std::max(count, ssize_t{0})));
  return std::string{trimmed(text)};
}

Result<std::unique_ptr<Launcher>> Launcher::start(const std::vector<Role>& roles,
                                                  const Recast& recast) {
  auto ends = socket_pair(SOCK_SEQPACKET);
  if (!ends) return fail(ends.error());
  auto& [ours, theirs] = *ends;
  const timeval patience{.tv_sec = launcher_wait.count()};
  setsockopt(ours.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  const pid_t pid = fork();
  if (pid == 0) run_launcher(roles, recast, theirs.get());
  if (pid < 0) {
    return fail(Reason::unavailable, "cannot start the launcher: " + errno_text(),
                "raise the limit on processes");
  }
  return std::make_unique<Launcher>(pid, std::move(ours));
}

Launcher::~Launcher() {
  shutdown(control_.get(), SHUT_WR);
  if (has_input(control_.get(), Deadline::clock::now() + launcher_wait)) waitpid(pid_, nullptr, 0);
}

// The launcher never writes, so the only input is its end.
bool Launcher::alive() const { return !has_input(control_.get(), Deadline::clock::now()); }

Result<void> Launcher::recast(const std::string& digest) {
  const auto child = launch({recast_order, digest});
  if (!child) return fail(child.error());
  has_input(child->socket.get(), Deadline::clock::now() + launcher_wait);
  const std::string said = tail_of(child->output.get());
  if (said != recast_done) {
    return fail(Reason::unavailable,
                said.empty() ? "the launcher did not take the new settings in time" : said,
                "reload again");
  }
  ++generation_;
  return {};
}

Result<Child> Launcher::launch(const Order& order) const {
  auto ends = socket_pair(SOCK_STREAM);
  if (!ends) return fail(ends.error());
  auto& [ours, theirs] = *ends;
  Fd output{memfd_create("output", MFD_CLOEXEC)};
  if (!output || fcntl(output.get(), F_SETFL, O_APPEND) != 0 ||
      !Packet::send(control_.get(), order, theirs.get(), output.get())) {
    return fail(Reason::unavailable, "cannot reach the launcher: " + errno_text(),
                "restart the daemon if this lasts");
  }
  return Child{std::move(ours), std::move(output)};
}

}  // namespace spillway

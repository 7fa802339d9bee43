#include "daemon/inside/stream.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <deque>

#include "adapters/process/channel.hpp"
#include "adapters/tunnel/sockets.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr Seconds step_patience{45};
constexpr Seconds step_farewell{3};
constexpr std::size_t callers_max = 16;
constexpr int abort_check_ms = 100;

// Where srun may listen, the nodes can reach this machine.
Result<Fd> listen_for_nodes(const PortRange& ports) {
  Result<Fd> listener = listen_on("", ports.last);
  for (std::int64_t port = ports.last - 1;
       !listener && port >= std::max<std::int64_t>(ports.first, 1); --port)
    listener = listen_on("", port);
  return listener;
}

// What a program of ours said, or else srun.
std::string complaint_of(const Child& step) {
  const std::string said = tail_of(step.output.get());
  constexpr std::string_view own = "spillway: ";
  for (const std::string_view line : split_at(said, '\n')) {
    if (line.starts_with(own)) return printable(line.substr(own.size()));
  }
  if (said.contains("execve()"))
    return "its node lacks the spillway program; tell the site's operator";
  return printable(shortened(said.substr(0, said.find('\n')), limits::reason_bytes));
}

}  // namespace

SiteStream::SiteStream(const StreamPorts& ports, Plan plan, Reply<void> opened)
    : thread_([this, &ports, plan = std::move(plan), opened = std::move(opened)]() mutable {
        run(ports, plan, opened);
        has_ended_ = true;
      }) {}

// Anyone on the cluster can call too, and is let go once others follow.
Result<Fd> SiteStream::await_step(const Fd& listener, const Child& step,
                                  const std::string& password) const {
  std::deque<Fd> callers;
  for (const auto deadline = Deadline::clock::now() + step_patience;
       !abort_ && Deadline::clock::now() < deadline;) {
    std::vector<pollfd> watched{{listener.get(), POLLIN, 0}, {step.socket.get(), POLLIN, 0}};
    for (const Fd& caller : callers) watched.push_back({caller.get(), POLLIN, 0});
    poll(watched.data(), watched.size(), abort_check_ms);
    for (std::size_t at = 0; at < callers.size(); ++at) {
      if (watched[at + 2].revents == 0) continue;
      std::string said(password.size(), '\0');
      recv(callers[at].get(), said.data(), said.size(), MSG_DONTWAIT);
      if (sha256_hex(said) == sha256_hex(password)) return std::move(callers[at]);
      callers[at] = {};
    }
    if (watched[1].revents != 0)
      return fail(Reason::conflict, "the site cannot enter the job: " + complaint_of(step));
    if (Fd caller = accept_from(listener)) callers.push_back(std::move(caller));
    if (callers.size() > callers_max) callers.pop_front();
  }
  return fail(Reason::conflict, "the job's node did not answer in time: " + complaint_of(step),
              "try again, and tell the site's operator if this lasts");
}

void SiteStream::run(const StreamPorts& ports, Plan& plan, const Reply<void>& opened) const {
  const auto listener = listen_for_nodes(plan.job.ports);
  const auto step = listener ? ports.start_step(plan.job.user, plan.slot, plan.job.runs.front())
                             : fail(listener.error());
  if (!step) return opened(fail(step.error()));
  plan.order.port = port_of(*listener);
  plan.order.password = random_hex(16);
  write_fully(step->socket.get(), to_json(plan.order) + "\n");
  const auto carry = ports.join(plan.job.id, plan.name);
  auto socket = carry ? await_step(*listener, *step, plan.order.password) : fail(carry.error());
  if (!socket) return opened(fail(socket.error()));
  shutdown(listener->get(), SHUT_RDWR);
  opened({});
  (*carry)(socket->get(), abort_);
  *socket = {};
  // It now ends by itself, which is tidier in Slurm's records than being killed.
  if (!abort_) has_input(step->socket.get(), Deadline::clock::now() + step_farewell);
}

}  // namespace spillway

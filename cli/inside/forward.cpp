// spillway forward
#include <fmt/core.h>

#include "adapters/tunnel/sockets.hpp"
#include "cli/inside/commands.hpp"
#include "cli/inside/stream.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

struct Ports {
  std::int64_t local = 0;
  std::int64_t remote = 0;
};

Ports ports_in(std::string_view text) {
  constexpr std::int64_t port_max = 65'535;
  const std::size_t colon = text.find(':');
  const auto local = parse_integer(text.substr(0, colon));
  const auto remote = parse_integer(text.substr(colon + 1));
  if (local >= 0 && local <= port_max && remote >= 1 && remote <= port_max)
    return {*local, *remote};
  throw Failure{Reason::invalid, in_quotes(text) + " is not [LOCAL:]PORT",
                "write 8888, or 9000:8888 to reach the job's port 8888 at your 9000"};
}

int forward(const Arguments& arguments) {
  const Ports ports = ports_in(arguments.get("PORT"));
  auto listener = listen_on("127.0.0.1", ports.local);
  if (!listener) listener.error().fix = fmt::format("write 0:{} to take a free one", ports.remote);
  const Fd local = must(std::move(listener));
  const JobName name = must(parse_job_name(arguments.get("ID")));
  auto client = connect(arguments);
  await_start(client, name.id, false);
  JobLink link{arguments, name};
  std::string last_refusal;
  JobStream stream{link, JobAction::forward, node_in(arguments), [&](const Frame& frame) {
                     if (frame.kind == FrameKind::refuse && !frame.payload.empty() &&
                         std::exchange(last_refusal, frame.payload) != frame.payload)
                       say(frame.payload);
                   }};
  print(fmt::format("127.0.0.1:{} now leads to port {} of job {}. Ctrl-C ends that.\n",
                    port_of(local), ports.remote, to_string(link.name())));
  flush();
  Tunnel& tunnel = stream.tunnel();
  for (Channel next = 0;;) {
    // Further connections wait until one has ended.
    const bool has_room = tunnel.channels() < limits::stream_channels;
    if (!must(stream.turn(has_room ? local.get() : -1))) continue;
    if (Fd socket = accept_from(local)) {
      tunnel.send(FrameKind::connect, next, std::to_string(ports.remote));
      tunnel.attach(next++, std::move(socket));
    }
  }
}

}  // namespace

Command forward_command() {
  return {.name = "forward",
          .summary = "Bring a port of a running job to this machine",
          .parameters = with_connection(
              {{word, "ID", "A running job, or 12_7 for a task"},
               {word, "PORT", "The job's port, or LOCAL:PORT; a LOCAL of 0 takes a free one"},
               node_option()}),
          .example = "spillway forward 12 8888",
          .run = forward,
          .details =
              "It waits until the job runs. It listens on 127.0.0.1 alone, and reaches only a port "
              "on which the job's own "
              "user listens. The job's site must be interactive."};
}

}  // namespace spillway::cli

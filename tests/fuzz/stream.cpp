// What a stream's end reads: bytes from the ledger, frames from the other end, and the kernel's
// table of sockets.
#include "adapters/tunnel/sockets.hpp"
#include "adapters/tunnel/tunnel.hpp"
#include "cli/inside/listeners.hpp"
#include "core/transfer/job_call.hpp"
#include "tests/fuzz/target.hpp"

namespace spillway::fuzz {
namespace {

const Bytes key{std::string(32, 'k')};

void try_wire(std::string_view text) {
  FrameReader reader{key};
  reader.feed(text);
  const auto frame = reader.next();
  require(!accepted(frame) || !*frame, "no frame passes without the key", text);
}

// Each line is a frame's kind, its channel, and its payload.
void try_frames(std::string_view text) {
  std::string wire;
  FrameWriter writer{key, wire};
  for (const std::string_view line : split_at(text.substr(0, 1000), '\n')) {
    if (line.size() < 2) continue;
    writer.add(
        {static_cast<FrameKind>(line[0] & 15), static_cast<unsigned>(line[1] & 1), line.substr(2)});
  }
  auto [ours, theirs] = socket_pair();
  write_fully(theirs.get(), wire);
  theirs = {};
  Tunnel tunnel{std::move(ours), {key, key}, [](const Frame& frame) {
                  document<Program>(frame.payload);
                  document<Window>(frame.payload);
                }};
  auto [from_sink, sink] = pipe_ends();
  tunnel.attach(main_channel, {}, std::move(sink));
  Result<bool> turned = true;
  while (turned) turned = tunnel.turn();
  require(turned.error().reason == Reason::not_found, "it reads on to the wire's end", text);
}

void try_listeners(std::string_view text) {
  for (const cli::Listener& each : cli::listeners_in(text, 8888)) {
    require(each.address.find_first_not_of("0123456789abcdef.:") == std::string::npos,
            "an address is never a name", text);
  }
}

}  // namespace
}  // namespace spillway::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace spillway::fuzz;
  const std::string_view text = text_of(data, size);
  for (const auto attempt : {try_wire, try_frames, try_listeners}) attempt(text);
  document<spillway::JobCall>(text);
  document<spillway::JobAnswer>(text);
  document<spillway::StreamOrder>(text);
  return 0;
}

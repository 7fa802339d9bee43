#include <unistd.h>

#include "adapters/tunnel/sockets.hpp"
#include "adapters/tunnel/tunnel.hpp"
#include "cli/inside/listeners.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

struct Ends {
  EphemeralKey tenant;
  EphemeralKey site;
  StreamKeys tenants = ok(tenant.agree(EphemeralKey::Side::client, site.public_key()));
  StreamKeys sites = ok(site.agree(EphemeralKey::Side::server, tenant.public_key()));
  std::array<Fd, 2> wire = socket_pair();
};

// The payloads that pass, and then "!" if one is refused.
std::string read_all(const Bytes& key, std::string_view wire) {
  FrameReader reader{key};
  reader.feed(wire);
  for (std::string passed;;) {
    const auto frame = reader.next();
    if (!frame || !*frame) return passed + (frame ? "" : "!");
    passed += (*frame)->payload;
  }
}

void ignore(const Frame&) {}

}  // namespace

TEST_CASE_METHOD(Ends, "No frame passes that was changed, repeated, dropped or sent back") {
  std::string sent;
  FrameWriter writer{tenants.sending, sent};
  const std::string header = sent;
  std::vector<std::string> frames;
  for (const char* payload : {"a", "b", "c"}) {
    const std::size_t start = sent.size();
    writer.add({FrameKind::data, main_channel, payload});
    frames.push_back(sent.substr(start));
  }
  CHECK(read_all(sites.receiving, sent) == "abc");
  CHECK(read_all(tenants.receiving, sent) == "!");
  CHECK(read_all(Ends{}.sites.receiving, sent) == "!");
  CHECK(read_all(sites.receiving, header + frames[0] + frames[0]) == "a!");
  CHECK(read_all(sites.receiving, header + frames[0] + frames[2]) == "a!");
  for (std::size_t at = 0; at < sent.size(); ++at) {
    std::string changed = sent;
    changed[at] ^= 1;
    CAPTURE(at);
    CHECK_FALSE(has(read_all(sites.receiving, changed), "c"));
  }
}

TEST_CASE_METHOD(Ends, "A stream ends when its other end is silent, or both are idle") {
  const bool is_silent = GENERATE(true, false);
  const TunnelPatience patience =
      is_silent ? TunnelPatience{.silence = 40ms} : TunnelPatience{.idle = 40ms};
  Tunnel tunnel{std::move(wire[0]), tenants, ignore, patience};
  Result<bool> turned = true;
  while (turned) turned = tunnel.turn();
  CHECK(has(why(turned), is_silent ? "silent" : "idle"));
}

TEST_CASE_METHOD(Ends, "An end that sends past its window is cut off") {
  Tunnel greedy{std::move(wire[0]), tenants, ignore};
  Tunnel stalled{std::move(wire[1]), sites, ignore};
  auto [unread, sink] = pipe_ends();
  stalled.attach(main_channel, {}, std::move(sink));
  auto [ready, other] = pipe_ends();
  other = {};  // So that no turn waits.
  const std::string part(limits::frame_bytes, 'x');
  for (std::size_t sent = 0; sent < 2 * limits::stream_window_bytes; sent += part.size())
    greedy.send(FrameKind::data, main_channel, part);
  Result<bool> turned = true;
  for (int turns = 0; turned && turns < 1000; ++turns) {
    ok(greedy.turn(ready.get()));
    turned = stalled.turn(ready.get());
  }
  CHECK(has(why(turned), "more than it may"));
}

TEST_CASE("A port is reached at the address on which its user listens") {
  for (const char* address : {"127.0.0.1", "127.0.0.2", ""}) {
    CAPTURE(address);
    Fd listener = ok(listen_on(address, 0));
    const std::int64_t port = port_of(listener);
    const Fd socket = ok(cli::connect_to_own(port));
    listener = {};
    CHECK(has(why(cli::connect_to_own(port)), "nothing listens"));
  }
}

}  // namespace spillway::test

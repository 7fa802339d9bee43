#include "adapters/tunnel/tunnel.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <ranges>

#include "adapters/tunnel/sockets.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr std::size_t read_bytes_max = 128 * limits::kib;
// Beyond this no source is read, and beyond the next the other end is not reading what it asks for.
constexpr std::size_t unsent_bytes_usual = 256 * limits::kib;
constexpr std::size_t unsent_bytes_max = 4 * limits::mib;

bool must_wait() { return errno == EAGAIN || errno == EINTR; }

pollfd watching(const Fd& fd, bool is_wanted, short events) {
  return {is_wanted ? fd.get() : -1, events, 0};
}

}  // namespace

Tunnel::Tunnel(Fd wire, const StreamKeys& keys, Handler handler, TunnelPatience patience)
    : wire_(std::move(wire)),
      handler_(std::move(handler)),
      patience_(patience),
      writer_(keys.sending, unsent_),
      reader_(keys.receiving) {
  stop_blocking(wire_.get());
}

void Tunnel::send(FrameKind kind, Channel channel, std::string_view payload) {
  writer_.add({kind, channel, payload});
  if (kind != FrameKind::ping) used_at_ = std::chrono::steady_clock::now();
}

void Tunnel::attach(Channel channel, Fd source, Fd sink) {
  for (const Fd* each : {&source, &sink}) {
    if (*each) stop_blocking(each->get());
  }
  channels_[channel] = {std::move(source), std::move(sink)};
}

void Tunnel::attach(Channel channel, Fd socket) {
  Fd copy = duplicate(socket.get());
  attach(channel, std::move(socket), std::move(copy));
}

bool Tunnel::has_sources() const {
  return std::ranges::any_of(std::views::values(channels_),
                             [](const Flow& flow) { return bool{flow.source}; });
}

bool Tunnel::has_unwritten() const {
  return std::ranges::any_of(std::views::values(channels_),
                             [](const Flow& flow) { return !flow.unwritten.empty(); });
}

void Tunnel::flush() {
  if (unsent_.empty() || !wire_) return;
  const ssize_t count = ::send(wire_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  // What the other end said before it closed is still to be read.
  if (count < 0 && !must_wait()) unsent_.clear();
  if (count > 0) unsent_.erase(0, static_cast<std::size_t>(count));
}

void Tunnel::read_source(Channel channel, Flow& flow) {
  const ssize_t count =
      read(flow.source.get(), buffer_.data(), std::min(flow.credit, read_bytes_max));
  if (count > 0) {
    flow.credit -= static_cast<std::size_t>(count);
    return send(FrameKind::data, channel, {buffer_.data(), static_cast<std::size_t>(count)});
  }
  if (count < 0 && (errno == EINTR || (errno == EAGAIN && !is_winding_down_))) return;
  flow.source = {};
  send(FrameKind::end, channel);
}

// Fresh data goes straight to the sink, unless older data waits.
void Tunnel::write_sink(Channel channel, Flow& flow, std::string_view fresh) {
  const bool has_older = !flow.unwritten.empty();
  if (has_older) flow.unwritten += fresh;
  const std::string_view due =
      has_older ? std::string_view{flow.unwritten}.substr(flow.written) : fresh;
  const ssize_t count = due.empty() ? 0 : write(flow.sink.get(), due.data(), due.size());
  if (count < 0 && !must_wait()) {
    flow.sink = {};
    flow.unwritten.clear();
    return send(FrameKind::refuse, channel);
  }
  const auto done = static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  if (!has_older) {
    flow.unwritten = fresh.substr(done);
  } else {
    flow.written += done;
    if (2 * flow.written >= flow.unwritten.size())
      flow.unwritten.erase(0, std::exchange(flow.written, 0));
  }
  flow.owed += done;
  if (flow.owed >= limits::stream_window_bytes / 4)
    send(FrameKind::credit, channel, std::to_string(std::exchange(flow.owed, 0)));
  if (!flow.has_ended || !flow.unwritten.empty()) return;
  shutdown(flow.sink.get(), SHUT_WR);
  flow.sink = {};
}

Result<void> Tunnel::take(const Frame& frame) {
  using enum FrameKind;
  if (frame.kind == ping) return {};
  used_at_ = heard_at_;
  if (!is_one_of(frame.kind, data, credit, end)) handler_(frame);
  const auto found = channels_.find(frame.channel);
  if (found == channels_.end()) return {};
  Flow& flow = found->second;
  if (frame.kind == refuse) flow.source = {};
  if (frame.kind == credit) {
    const auto more = std::clamp<std::int64_t>(parse_integer(frame.payload).value_or(0), 0,
                                               limits::stream_window_bytes);
    flow.credit += static_cast<std::size_t>(more);
  }
  if (!flow.sink || !is_one_of(frame.kind, data, end)) return {};
  if (flow.unwritten.size() - flow.written + frame.payload.size() > limits::stream_window_bytes)
    return fail(Reason::too_large, "the other end of the stream sent more than it may");
  flow.has_ended |= frame.kind == end;
  write_sink(frame.channel, flow, frame.payload);
  return {};
}

Result<void> Tunnel::receive() {
  const ssize_t count = read(wire_.get(), buffer_.data(), buffer_.size());
  if (count < 0 && must_wait()) return {};
  if (count <= 0) {
    wire_ = {};
    return fail(Reason::not_found, "the stream has closed");
  }
  reader_.feed({buffer_.data(), static_cast<std::size_t>(count)});
  while (true) {
    const auto frame = reader_.next();
    if (!frame) return fail(frame.error());
    if (!*frame) return {};
    heard_at_ = std::chrono::steady_clock::now();
    if (auto taken = take(**frame); !taken) return taken;
  }
}

Result<void> Tunnel::check_time() {
  const Time now = std::chrono::steady_clock::now();
  const auto spell = [](Millis span) { return format_duration(std::chrono::ceil<Seconds>(span)); };
  if (now - heard_at_ > patience_.silence || unsent_.size() > unsent_bytes_max) {
    return fail(Reason::unavailable, fmt::format("the stream's other end has been silent for {}",
                                                 spell(patience_.silence)));
  }
  if (now - used_at_ > patience_.idle)
    return fail(Reason::unavailable, "the stream has been idle for " + spell(patience_.idle));
  if (now - pinged_at_ >= patience_.silence / 4) {
    pinged_at_ = now;
    send(FrameKind::ping);
  }
  return {};
}

Result<bool> Tunnel::turn(int also) {
  flush();
  const auto may_read = [&](const Flow& flow) {
    return flow.source && flow.credit > 0 && unsent_.size() < unsent_bytes_usual && wire_;
  };
  std::vector<pollfd> watched{
      watching(wire_, true, static_cast<short>(unsent_.empty() ? POLLIN : POLLIN | POLLOUT)),
      {also, POLLIN, 0}};
  Millis pause = std::min(patience_.silence, patience_.idle) / 8;
  for (const Flow& flow : std::views::values(channels_)) {
    watched.push_back(watching(flow.source, may_read(flow), POLLIN));
    watched.push_back(watching(flow.sink, !flow.unwritten.empty(), POLLOUT));
    if (is_winding_down_ && may_read(flow)) pause = {};
  }
  poll(watched.data(), watched.size(), static_cast<int>(pause.count()));

  auto seen = watched.begin() + 2;
  for (auto& [channel, flow] : channels_) {
    const pollfd& source = *seen++;
    if (source.revents != 0 || (is_winding_down_ && source.fd >= 0)) read_source(channel, flow);
    if ((seen++)->revents != 0) write_sink(channel, flow);
  }
  Result<void> outcome = (watched[0].revents & ~POLLOUT) != 0 ? receive() : Result<void>{};
  std::erase_if(channels_,
                [](const auto& each) { return !each.second.source && !each.second.sink; });
  if (outcome && wire_) outcome = check_time();
  flush();
  return outcome ? Result<bool>{watched[1].revents != 0} : fail(outcome.error());
}

}  // namespace spillway

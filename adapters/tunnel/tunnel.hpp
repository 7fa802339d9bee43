// One end of a stream: it carries channels between local descriptors and the other end. Each
// channel may be only a window ahead of its reader, so one that stalls holds up no other.
#pragma once

#include <chrono>
#include <functional>
#include <map>

#include "adapters/files/files.hpp"
#include "core/base/input_limits.hpp"
#include "core/transfer/frames.hpp"

namespace spillway {

struct TunnelPatience {
  Millis silence = limits::stream_silence;  // Of the other end, which pings four times as often.
  Millis idle = limits::stream_idle;        // With nothing but pings.
};

class Tunnel {
 public:
  // It is handed the frames that are not about a channel's flow, and each refusal.
  using Handler = std::function<void(const Frame&)>;

  Tunnel(Fd wire, const StreamKeys& keys, Handler handler, TunnelPatience patience = {});
  Tunnel(const Tunnel&) = delete;

  void send(FrameKind kind, Channel channel = 0, std::string_view payload = {});

  // What `source` gives goes to the other end, and what comes from there goes to `sink`. Either may
  // be empty. Neither may be shared with another process, since they are made not to block.
  void attach(Channel channel, Fd source, Fd sink);
  void attach(Channel channel, Fd socket);
  // From now on a source has ended as soon as it has nothing more.
  void wind_down() { is_winding_down_ = true; }

  [[nodiscard]] std::size_t channels() const { return channels_.size(); }
  [[nodiscard]] bool has_sources() const;
  [[nodiscard]] bool has_unwritten() const;  // For a sink.

  // Waits until something can move or `also` has input, and returns whether that has. A wire that
  // has just closed is `not_found`, and is not read again.
  Result<bool> turn(int also = -1);

 private:
  using Time = std::chrono::steady_clock::time_point;

  struct Flow {
    Fd source;
    Fd sink;
    std::size_t credit = limits::stream_window_bytes;
    std::string unwritten;
    std::size_t written = 0;  // Of that.
    std::size_t owed = 0;     // As credit to the other end.
    bool has_ended = false;
  };

  Result<void> receive();
  Result<void> take(const Frame& frame);
  void read_source(Channel channel, Flow& flow);
  void write_sink(Channel channel, Flow& flow, std::string_view fresh = {});
  void flush();
  Result<void> check_time();

  Fd wire_;
  Handler handler_;
  TunnelPatience patience_;
  std::string unsent_;
  FrameWriter writer_;
  FrameReader reader_;
  std::string buffer_ = std::string(limits::frame_bytes, '\0');
  std::map<Channel, Flow> channels_;
  bool is_winding_down_ = false;
  Time heard_at_ = std::chrono::steady_clock::now();
  Time pinged_at_ = heard_at_;
  Time used_at_ = heard_at_;
};

}  // namespace spillway

#include "ledger/server/streams.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace spillway::ledger {

struct Streams::Stream : std::enable_shared_from_this<Stream> {
  struct End {
    std::shared_ptr<http::WebSocket> socket;
    PublicKey key;
    Ticks heard_at;
  };
  static constexpr std::size_t tenants = 0;
  static constexpr std::size_t sites = 1;

  Stream(const Clock& its_clock, StreamEnd first) : clock(its_clock), opened_by(std::move(first)) {}

  void close(std::string_view reason) {
    is_closed = true;
    for (const End& end : ends) {
      if (end.socket) end.socket->close(reason);
    }
  }

  void pass_from(std::size_t side) {
    ends.at(side).socket->read([self = shared_from_this(), side](std::string_view bytes) {
      if (bytes.empty()) return self->close({});
      if (self->is_closed) return;
      self->ends.at(side).heard_at = self->clock.ticks();
      // If it fails, the other direction ends the stream, once that has passed on what it has.
      self->ends.at(1 - side).socket->write(bytes, [self, side](bool is_sent) {
        if (is_sent && !self->is_closed) self->pass_from(side);
      });
    });
  }

  const Clock& clock;
  StreamEnd opened_by;
  std::array<End, 2> ends;
  bool is_closed = false;
};

Result<void> Streams::check_room(const StreamEnd& end) const {
  if (streams_.contains({end.job, end.name})) return {};
  const auto own = std::ranges::count_if(streams_, [&](const auto& entry) {
    return !entry.second->is_closed && entry.second->opened_by.tenant == end.tenant;
  });
  if (own >= limits::streams_per_tenant) {
    return fail(Reason::too_large,
                fmt::format("tenant {} has {} streams open, which is the limit", end.tenant, own),
                "end one of its shells or forwards");
  }
  if (streams_.size() < limits::streams) return {};
  return fail(Reason::too_large, "the ledger has as many streams open as it can",
              "try again later");
}

void Streams::add(const StreamEnd& end, const std::shared_ptr<http::WebSocket>& socket) {
  if (const auto room = check_room(end); !room) return socket->close(room.error().cause);
  std::shared_ptr<Stream>& stream = streams_[{end.job, end.name}];
  if (!stream) stream = std::make_shared<Stream>(clock_, end);
  Stream::End& own =
      stream->ends.at(end.party.role == Role::site ? Stream::sites : Stream::tenants);
  if (own.socket || stream->is_closed) return socket->close("this stream has been used before");
  own = {socket, end.party.key, clock_.ticks()};
  if (!stream->ends[Stream::tenants].socket || !stream->ends[Stream::sites].socket) return;
  for (const std::size_t side : {Stream::tenants, Stream::sites}) {
    stream->ends.at(side).heard_at = clock_.ticks();
    stream->pass_from(side);
  }
}

// A database that cannot be read ends no stream.
std::string Streams::why_over(const Stream& stream) const {
  for (const Stream::End& end : stream.ends) {
    if (!end.socket) continue;
    const bool is_sites = &end == &stream.ends[Stream::sites];
    if (clock_.ticks() - end.heard_at > limits::stream_silence)
      return is_sites ? "the site has fallen silent" : "the tenant's end has fallen silent";
    const auto party = books_.party_with(end.key);
    if (party ? !*party : party.error().reason != Reason::unavailable)
      return is_sites ? "the site's key has changed" : "your key has been revoked, or has ended";
  }
  const auto job = books_.job({.role = Role::admin}, stream.opened_by.job);
  return job && is_final(job->status.state) ? "the job has ended" : "";
}

void Streams::close_all() {
  for (const auto& [name, stream] : std::exchange(streams_, {})) stream->close({});
}

void Streams::sweep() {
  for (const auto& [name, stream] : streams_) {
    if (const std::string why = stream->is_closed ? "" : why_over(*stream); !why.empty())
      stream->close(why);
  }
  std::erase_if(streams_, [](const auto& entry) { return entry.second->is_closed; });
}

}  // namespace spillway::ledger

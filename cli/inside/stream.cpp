#include "cli/inside/stream.hpp"

#include <fmt/core.h>

#include "adapters/tunnel/sockets.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {

JobStream::JobStream(JobLink& link, JobAction action, std::int64_t node, Tunnel::Handler handler)
    : link_(link) {
  const EphemeralKey own;
  const JobAnswer answer = link.call({.action = action, .node = node, .key = own.public_key()});
  const StreamKeys keys = must(own.agree(EphemeralKey::Side::client, answer.key));
  auto carrier = must(link.client().join_stream(link.job().id, stream_name(own.public_key())));
  auto [ours, carried] = socket_pair();
  tunnel_.emplace(std::move(ours), keys, [this, handler = std::move(handler)](const Frame& frame) {
    if (frame.kind != FrameKind::error) return handler(frame);
    refusal_ =
        from_json<Error>(frame.payload).value_or(Error{.cause = "the job refused the stream"});
  });
  carrying_ = std::jthread{[this, carrier, socket = std::move(carried)]() mutable {
    ledgers_reason_ = carrier->carry(socket.get(), &abort_);
    socket = {};
  }};
}

JobStream::~JobStream() { abort_ = true; }

Result<bool> JobStream::turn(int also) {
  auto turned = tunnel_->turn(also);
  if (refusal_) return fail(*refusal_);
  return !turned && turned.error().reason == Reason::not_found ? fail(why_closed()) : turned;
}

Error JobStream::why_closed() {
  carrying_.join();
  const std::string job = to_string(link_.name());
  if (const auto end = link_.end_within(Seconds{ledgers_reason_.empty() ? 4 : 0})) {
    return {Reason::conflict,
            fmt::format("the stream has closed, since job {} has ended: {}", job, end->reason)};
  }
  if (const auto now = link_.client().job(link_.job().id);
      now && is_before_start(now->status.state))
    return {Reason::conflict, fmt::format("the stream has closed, since job {} was requeued", job)};
  if (!ledgers_reason_.empty())
    return {Reason::forbidden, "the ledger has closed the stream: " + printable(ledgers_reason_)};
  return {Reason::unavailable,
          "the stream has broken off, as when the ledger or the site's daemon stops",
          fmt::format("that does not end job {}, so connect again", job)};
}

}  // namespace spillway::cli

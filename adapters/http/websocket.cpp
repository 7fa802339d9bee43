#include <boost/asio/post.hpp>
#include <boost/beast/core/bind_handler.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "adapters/http/transport.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using Fault = boost::system::error_code;

constexpr std::size_t buffer_bytes = limits::frame_bytes;
constexpr std::size_t reason_bytes_max = 120;
constexpr std::chrono::seconds handshake_patience{10};  // Also for that of closing.

// A transport as Beast wants it.
struct Layer {
  using executor_type = asio::any_io_executor;  // NOLINT(readability-identifier-naming)
  std::shared_ptr<Transport> transport;

  [[nodiscard]] executor_type get_executor() const { return transport->executor(); }

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    const auto first = asio::buffer_sequence_begin(buffers);
    transport->read_some(first == asio::buffer_sequence_end(buffers) ? asio::mutable_buffer{}
                                                                     : asio::mutable_buffer{*first},
                         std::forward<Handler>(handler));
  }

  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    std::vector<asio::const_buffer> parts;
    for (auto at = asio::buffer_sequence_begin(buffers); at != asio::buffer_sequence_end(buffers);
         ++at)
      parts.emplace_back(*at);
    transport->write_some(std::move(parts), std::forward<Handler>(handler));
  }
};

// Beast finds these two by their names.
[[maybe_unused]] void beast_close_socket(Layer& layer) { layer.transport->shut(); }

template <class Handler>
void async_teardown(beast::role_type, Layer& layer, Handler&& handler) {
  layer.transport->shut();
  asio::post(layer.get_executor(),
             beast::bind_front_handler(std::forward<Handler>(handler), Fault{}));
}

class BeastSocket final : public WebSocket, public std::enable_shared_from_this<BeastSocket> {
 public:
  explicit BeastSocket(std::shared_ptr<Transport> transport) : stream(Layer{std::move(transport)}) {
    stream.binary(true);
    stream.auto_fragment(false);
    stream.read_message_max(0);  // It is read in parts.
    stream.write_buffer_bytes(buffer_bytes);
    stream.secure_prng(false);  // The masks guard against no one here: the bytes are a cipher's.
    stream.set_option(beast::websocket::stream_base::timeout{
        handshake_patience, beast::websocket::stream_base::none(), false});
  }

  void read(std::function<void(std::string_view)> take) override {
    if (!buffer_) buffer_ = std::make_unique_for_overwrite<std::array<char, buffer_bytes>>();
    // Its type is erased, or the next read would count as recursion.
    std::function<void(Fault, std::size_t)> on_read =
        [self = shared_from_this(), take = std::move(take)](Fault fault, std::size_t size) mutable {
          if (!fault && size == 0) return self->read(std::move(take));
          take({self->buffer_->data(), fault ? 0 : size});
        };
    stream.async_read_some(asio::buffer(*buffer_), std::move(on_read));
  }

  void write(std::string_view bytes, std::function<void(bool)> done) override {
    stream.async_write(asio::buffer(bytes), [self = shared_from_this(), done = std::move(done)](
                                                Fault fault, std::size_t) { done(!fault); });
  }

  void close(std::string_view reason) override {
    if (std::exchange(is_closing_, true)) return;
    if (!stream.is_open()) return stream.next_layer().transport->shut();
    stream.async_close({beast::websocket::close_code::normal, shortened(reason, reason_bytes_max)},
                       [self = shared_from_this()](Fault) {});
  }

  [[nodiscard]] std::string their_reason() const override {
    return {stream.reason().reason.data(), stream.reason().reason.size()};
  }

  beast::websocket::stream<Layer, false> stream;

 private:
  std::unique_ptr<std::array<char, buffer_bytes>> buffer_;
  bool is_closing_ = false;
};

}  // namespace

void accept_websocket(std::shared_ptr<Transport> transport,
                      const beast::http::request_header<>& request,
                      std::function<void(std::shared_ptr<WebSocket>)> take) {
  const auto socket = std::make_shared<BeastSocket>(std::move(transport));
  socket->stream.async_accept(beast::http::request<beast::http::empty_body>{request},
                              [socket, take = std::move(take)](Fault fault) {
                                if (!fault) take(socket);
                              });
}

void connect_websocket(std::shared_ptr<Transport> transport, const Handshake& handshake,
                       std::function<void(std::shared_ptr<WebSocket>, Response)> take) {
  const auto socket = std::make_shared<BeastSocket>(std::move(transport));
  socket->stream.set_option(beast::websocket::stream_base::decorator(
      [authorization = handshake.authorization](beast::websocket::request_type& request) {
        request.set(beast::http::field::authorization, authorization);
        request.set(beast::http::field::user_agent, "spillway/" SPILLWAY_VERSION);
      }));
  const auto answer = std::make_shared<beast::websocket::response_type>();
  socket->stream.async_handshake(
      *answer, handshake.host, handshake.target,
      [socket, answer, take = std::move(take)](Fault fault) {
        const bool is_answered = !fault || fault == beast::websocket::error::upgrade_declined;
        take(fault ? nullptr : socket,
             {.status = is_answered ? static_cast<int>(answer->result_int()) : 0,
              .body = is_answered ? std::move(answer->body()) : fault.message()});
      });
}

}  // namespace spillway::http

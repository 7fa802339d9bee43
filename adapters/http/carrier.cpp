#include "adapters/http/carrier.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>

#include "adapters/http/transport.hpp"
#include "core/base/input_limits.hpp"

namespace spillway::http {
namespace {

namespace asio = boost::asio;
using Fault = boost::system::error_code;
using Descriptor = asio::posix::stream_descriptor;
using Easy = curl::Owned<CURL, curl_easy_cleanup>;

constexpr std::chrono::milliseconds abort_check{100};

int copy_of(int socket) { return fcntl(socket, F_DUPFD_CLOEXEC, 0); }

class CurlTransport final : public Transport {
 public:
  CurlTransport(asio::io_context& io, CURL* easy) : easy_(easy), socket_(io) {
    curl_socket_t socket = CURL_SOCKET_BAD;
    curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &socket);
    Fault ignored;
    std::ignore = socket_.assign(copy_of(socket), ignored);
  }

  void read_some(asio::mutable_buffer into, Done done) override {
    const auto receive = [=, this](std::size_t& size) {
      const CURLcode code =
          into.size() == 0 ? CURLE_OK : curl_easy_recv(easy_, into.data(), into.size(), &size);
      return code == CURLE_OK && size == 0 && into.size() > 0 ? CURLE_GOT_NOTHING : code;
    };
    attempt(Descriptor::wait_read, receive, std::move(done));
  }

  void write_some(std::vector<asio::const_buffer> parts, Done done) override {
    const auto send = [this, parts = std::move(parts)](std::size_t& size) {
      for (const asio::const_buffer& part : parts) {
        std::size_t sent = 0;
        const CURLcode code =
            part.size() == 0 ? CURLE_OK : curl_easy_send(easy_, part.data(), part.size(), &sent);
        if (code != CURLE_OK) return size > 0 ? CURLE_OK : code;
        size += sent;
        if (sent < part.size()) break;
      }
      return CURLE_OK;
    };
    attempt(Descriptor::wait_write, send, std::move(done));
  }

  void shut() override {
    Fault ignored;
    std::ignore = socket_.close(ignored);
  }

  asio::any_io_executor executor() override { return socket_.get_executor(); }

 private:
  void attempt(Descriptor::wait_type wait, std::function<CURLcode(std::size_t&)> work, Done done) {
    std::size_t size = 0;
    const CURLcode code = socket_.is_open() ? work(size) : CURLE_GOT_NOTHING;
    if (code != CURLE_AGAIN) {
      return asio::post(executor(), [=, done = std::move(done)]() mutable {
        done(code == CURLE_OK ? Fault{} : asio::error::eof, size);
      });
    }
    socket_.async_wait(
        wait, [=, this, work = std::move(work), done = std::move(done)](Fault fault) mutable {
          fault ? done(fault, 0) : attempt(wait, std::move(work), std::move(done));
        });
  }

  CURL* easy_;
  Descriptor socket_;
};

class CurlCarrier final : public Carrier {
 public:
  explicit CurlCarrier(Easy easy) : easy_(std::move(easy)) {}

  Response shake_hands(const Handshake& handshake) {
    std::optional<Response> response;
    connect_websocket(std::make_shared<CurlTransport>(io_, easy_.get()), handshake,
                      [&](std::shared_ptr<WebSocket> socket, Response answer) {
                        remote_ = std::move(socket);
                        response = std::move(answer);
                      });
    while (!response) io_.run_one();
    return std::move(*response);
  }

  [[nodiscard]] bool is_open() const { return remote_ != nullptr; }

  std::string carry(int socket, const std::atomic<bool>* abort) override {
    Fault fault;
    if (local_.assign(copy_of(socket), fault)) return {};
    heard_at_ = std::chrono::steady_clock::now();
    io_.restart();
    pass_in();
    pass_out();
    while (!has_ended_ && (abort == nullptr || !*abort) &&
           std::chrono::steady_clock::now() - heard_at_ < limits::stream_silence + abort_check * 50)
      io_.run_one_for(abort_check);
    std::ignore = local_.close(fault);
    return remote_->their_reason();
  }

 private:
  // What the local end no longer takes is dropped, so that the server's closing is still seen.
  void pass_in() {
    remote_->read([this](std::string_view bytes) {
      heard_at_ = std::chrono::steady_clock::now();
      has_ended_ = bytes.empty();
      if (!has_ended_)
        asio::async_write(local_, asio::buffer(bytes), [this](Fault, std::size_t) { pass_in(); });
    });
  }

  void pass_out() {
    local_.async_read_some(asio::buffer(outgoing_), [this](Fault fault, std::size_t size) {
      if (fault) return remote_->close({});
      remote_->write({outgoing_.data(), size}, [this](bool is_sent) {
        if (is_sent) pass_out();
      });
    });
  }

  Easy easy_;
  asio::io_context io_{1};
  Descriptor local_{io_};
  std::shared_ptr<WebSocket> remote_;
  std::string outgoing_ = std::string(limits::frame_bytes, '\0');
  std::chrono::steady_clock::time_point heard_at_;
  bool has_ended_ = false;
};

}  // namespace

Result<Response> open_carrier(Easy connected, const std::string& url,
                              const std::string& authorization) {
  const std::size_t host_at = url.find("//") + 2;
  const std::size_t target_at = url.find('/', host_at);
  const auto carrier = std::make_shared<CurlCarrier>(std::move(connected));
  Response response = carrier->shake_hands(
      {url.substr(host_at, target_at - host_at), url.substr(target_at), authorization});
  if (response.status == 0) {
    return fail(Reason::unavailable,
                fmt::format("{} opened no WebSocket: {}", url.substr(0, target_at), response.body),
                "check that any proxy before it passes WebSockets on");
  }
  if (carrier->is_open()) response.carrier = carrier;
  return response;
}

}  // namespace spillway::http

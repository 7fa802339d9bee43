#include "adapters/http/server.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/websocket/rfc6455.hpp>
#include <boost/url/parse.hpp>
#include <list>
#include <optional>

#include "adapters/http/transport.hpp"
#include "core/base/text.hpp"

namespace spillway::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace wire = boost::beast::http;
using asio::ip::tcp;
using Fault = boost::system::error_code;
// One handler type for every step keeps Beast's templates from being compiled for each.
using Step = std::function<void(Fault, std::size_t)>;

constexpr std::size_t read_buffer_bytes = 16 * limits::kib;
constexpr std::size_t small_body_bytes = 64 * limits::kib;
constexpr Millis accept_retry{100};

class Connection;

// The connections of one address, or of all.
struct Crowd {
  std::size_t connections = 0;
  std::list<Connection*> idle;  // Those without an admitted request, the oldest first.
};

// The admitted requests of one client.
struct Share {
  std::size_t calls = 0;
  std::size_t large_bodies_bytes = 0;
};

struct Shared {
  ServerOptions options;
  std::optional<asio::ssl::context> tls;
  Handler* handler = nullptr;
  Crowd all;
  std::map<asio::ip::address, Crowd> by_address;
  std::size_t large_bodies_bytes = 0;
  std::map<std::string, Share> by_client;
};

std::optional<Head> head_of(const wire::request_header<>& header) {
  Head head{.method = header.method_string(),
            .target = header.target(),
            .authorization = header[wire::field::authorization],
            .wants_websocket = beast::websocket::is_upgrade(header)};
  const auto url = boost::urls::parse_origin_form(head.target);
  if (!url) return std::nullopt;
  for (const auto& segment : url->segments()) head.path.push_back(segment);
  for (const auto& parameter : url->params()) head.query[parameter.key] = parameter.value;
  return head;
}

class Connection final : public Exchange,
                         public Transport,
                         public std::enable_shared_from_this<Connection> {
 public:
  Connection(Shared& shared, tcp::socket socket, const asio::ip::address& from)
      : shared_(shared), from_(shared.by_address.try_emplace(from).first), tcp_(std::move(socket)) {
    ++shared_.all.connections;
    ++from_->second.connections;
    buffer_.reserve(read_buffer_bytes);
  }

  ~Connection() override {
    --shared_.all.connections;
    set_idle(false);
    release_share();
    if (--from_->second.connections == 0) shared_.by_address.erase(from_);
  }

  void start() {
    Fault ignored;
    std::ignore = tcp_.socket().set_option(tcp::no_delay(true), ignored);
    set_idle(true);
    tcp_.expires_after(shared_.options.patience);
    if (!shared_.tls) return read_head();
    tls_.emplace(tcp_, *shared_.tls);
    tls_->async_handshake(asio::ssl::stream_base::server, [self = shared_from_this()](Fault fault) {
      if (!fault) self->read_head();
    });
  }

  void evict() {
    set_idle(false);
    tcp_.close();
  }

  void respond(Response response) override {
    release_share();
    response_ = {};
    response_.result(static_cast<unsigned>(response.status));
    for (const auto& [name, value] : response.headers) response_.set(name, value);
    response_.body() = std::move(response.body);
    response_.keep_alive(parser_->is_done() && parser_->keep_alive());
    response_.prepare_payload();
    if (parser_->get().method() == wire::verb::head) response_.body().clear();
    allow_time_for(response_.body().size());
    on_stream([&](auto& stream) { wire::async_write(stream, response_, then(&Connection::sent)); });
  }

  void upgrade(std::function<void(std::shared_ptr<WebSocket>)> take) override {
    release_share();
    tcp_.expires_never();
    accept_websocket(shared_from_this(), parser_->get(), std::move(take));
  }

  void read_some(asio::mutable_buffer into, Done done) override {
    on_stream([&](auto& stream) { stream.async_read_some(into, std::move(done)); });
  }

  void write_some(std::vector<asio::const_buffer> parts, Done done) override {
    on_stream([&](auto& stream) { stream.async_write_some(parts, std::move(done)); });
  }

  void shut() override { tcp_.close(); }
  asio::any_io_executor executor() override { return tcp_.get_executor(); }

  bool abandoned() override {
    pollfd state{.fd = tcp_.socket().native_handle(), .events = POLLRDHUP};
    return poll(&state, 1, 0) > 0;
  }

 private:
  template <class Use>
  void on_stream(Use use) {
    tls_ ? use(*tls_) : use(tcp_);
  }

  Step then(void (Connection::*next)(Fault)) {
    return [self = shared_from_this(), next](Fault fault, std::size_t) { ((*self).*next)(fault); };
  }

  void set_idle(bool idle) {
    std::list<Connection*>& all = shared_.all.idle;
    std::list<Connection*>& own = from_->second.idle;
    if (idle_places_) {
      all.erase(idle_places_->first);
      own.erase(idle_places_->second);
    }
    idle_places_.reset();
    if (idle) idle_places_ = {all.insert(all.end(), this), own.insert(own.end(), this)};
  }

  // Refuses the request if its client, or all together, hold too much already.
  bool take_share(std::size_t body_bytes) {
    const ServerOptions& options = shared_.options;
    Share& share = (*(share_ = shared_.by_client.try_emplace(admission_.client).first))->second;
    large_body_bytes_ = body_bytes > small_body_bytes ? body_bytes : 0;
    share.large_bodies_bytes += large_body_bytes_;
    shared_.large_bodies_bytes += large_body_bytes_;
    if (++share.calls > options.calls_per_client_max) {
      refuse(429, Reason::unavailable,
             fmt::format("{} of your calls are under way, which is the limit",
                         options.calls_per_client_max),
             "make fewer at a time");
    } else if (share.large_bodies_bytes > options.large_bodies_per_client_bytes_max) {
      refuse(429, Reason::unavailable, "too many of your large calls are under way",
             "make fewer at a time");
    } else if (shared_.large_bodies_bytes > options.large_bodies_bytes_max) {
      refuse(503, Reason::unavailable, "too many large calls are under way", "try again");
    }
    return share_.has_value();
  }

  void release_share() {
    if (!share_) return;
    const auto entry = *std::exchange(share_, std::nullopt);
    shared_.large_bodies_bytes -= large_body_bytes_;
    entry->second.large_bodies_bytes -= large_body_bytes_;
    if (--entry->second.calls == 0) shared_.by_client.erase(entry);
  }

  void allow_time_for(std::size_t bytes) {
    tcp_.expires_after(shared_.options.patience +
                       Seconds{bytes / shared_.options.bytes_per_second_min});
  }

  void refuse(int status, Reason reason, std::string cause, std::string fix = {}) {
    respond(shared_.handler->refusal(status, {reason, std::move(cause), std::move(fix)}));
  }

  void refuse_large_body() {
    refuse(413, Reason::too_large,
           fmt::format("this call takes a body of at most {} bytes", admission_.body_bytes_max),
           "send less");
  }

  // A connection that broke or timed out just ends; one that sent nonsense is told so.
  void refuse_unread(Fault fault) {
    if (fault == wire::error::body_limit) return refuse_large_body();
    if (fault == wire::error::header_limit) {
      return refuse(431, Reason::too_large,
                    fmt::format("the header is over {} bytes", shared_.options.header_bytes_max));
    }
    if (fault.category() == make_error_code(wire::error::bad_method).category() &&
        fault != wire::error::end_of_stream && fault != wire::error::partial_message) {
      refuse(400, Reason::invalid, "the request is not HTTP/1.1: " + fault.message());
    }
  }

  void read_head() {
    parser_.emplace();
    parser_->header_limit(shared_.options.header_bytes_max);
    parser_->body_limit(std::numeric_limits<std::uint64_t>::max());  // Until the route is known.
    on_stream([&](auto& stream) {
      wire::async_read_header(stream, buffer_, *parser_, then(&Connection::got_head));
    });
  }

  void got_head(Fault fault) {
    if (fault) return refuse_unread(fault);
    auto head = head_of(parser_->get());
    if (!head) {
      return refuse(400, Reason::invalid, "the request's target is not a path",
                    "percent-encode special characters");
    }
    auto admission = shared_.handler->admit(std::move(*head));
    if (!admission) return respond(std::move(admission.error()));
    admission_ = std::move(*admission);
    set_idle(false);
    const std::size_t bytes =
        parser_->is_done() ? 0 : parser_->content_length().value_or(admission_.body_bytes_max);
    if (bytes > admission_.body_bytes_max) return refuse_large_body();
    if (!take_share(bytes)) return;
    if (parser_->is_done()) return got_body({});
    parser_->body_limit(admission_.body_bytes_max);
    allow_time_for(bytes);
    on_stream([&](auto& stream) {
      wire::async_read(stream, buffer_, *parser_, then(&Connection::got_body));
    });
  }

  void got_body(Fault fault) {
    if (fault) return refuse_unread(fault);
    std::exchange(admission_, {}).handle(std::move(parser_->get().body()), shared_from_this());
  }

  void sent(Fault fault) {
    if (fault) return;
    const bool keep_alive = std::exchange(response_, {}).keep_alive();
    set_idle(true);
    tcp_.expires_after(keep_alive ? shared_.options.idle_max : shared_.options.patience);
    if (keep_alive) return read_head();
    std::ignore = tcp_.socket().shutdown(tcp::socket::shutdown_send, fault);
    drain({});
  }

  // Closing with input unread resets the connection, and the client might never see the answer.
  void drain(Fault fault) {
    if (fault) return;
    buffer_.clear();
    tcp_.async_read_some(buffer_.prepare(read_buffer_bytes), then(&Connection::drain));
  }

  Shared& shared_;
  std::map<asio::ip::address, Crowd>::iterator from_;
  beast::tcp_stream tcp_;
  std::optional<asio::ssl::stream<beast::tcp_stream&>> tls_;
  // The cap also bounds a chunk's header and trailer, which no limit of the parser does.
  beast::flat_buffer buffer_{shared_.options.header_bytes_max + 4 * read_buffer_bytes};
  std::optional<wire::request_parser<wire::string_body>> parser_;
  Admission admission_;
  wire::response<wire::string_body> response_;
  std::optional<std::pair<std::list<Connection*>::iterator, std::list<Connection*>::iterator>>
      idle_places_;
  std::optional<std::map<std::string, Share>::iterator> share_;
  std::size_t large_body_bytes_ = 0;
};

Result<asio::ssl::context> load_tls(const ServerOptions& options) {
  try {
    asio::ssl::context tls{asio::ssl::context::tls_server};
    SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
    // Without it OpenSSL would ask the terminal for a passphrase.
    tls.set_password_callback([](std::size_t, auto) { return std::string{}; });
    tls.use_certificate_chain_file(options.tls_certificate_file);
    tls.use_private_key_file(options.tls_key_file, asio::ssl::context::pem);
    if (SSL_CTX_check_private_key(tls.native_handle()) != 1) {
      throw std::runtime_error("the key is not the certificate's");
    }
    return tls;
  } catch (const std::runtime_error& problem) {
    return fail(Reason::invalid,
                fmt::format("cannot use the certificate {} with the key {}: {}",
                            options.tls_certificate_file, options.tls_key_file, problem.what()),
                "give a readable PEM certificate chain and its key, without a passphrase");
  }
}

class BeastServer final : public Server {
 public:
  explicit BeastServer(ServerOptions options) : shared_{.options = std::move(options)} {}

  Result<void> open() {
    const ServerOptions& options = shared_.options;
    if (!options.tls_certificate_file.empty()) {
      if (auto taken = take_certificate(); !taken) return taken;
    }
    const std::size_t colon = options.listen.rfind(':');
    std::string host = options.listen.substr(0, colon);
    const auto port = parse_integer(options.listen.substr(colon + 1));
    if (colon == std::string::npos || host.empty() || !port ||
        !std::in_range<std::uint16_t>(*port)) {
      return fail(Reason::invalid, fmt::format("{} is not HOST:PORT", in_quotes(options.listen)),
                  "write it like 127.0.0.1:7420 or [::]:7420");
    }
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    try {
      const tcp::endpoint place =
          *tcp::resolver(io_).resolve(host, std::to_string(*port), tcp::resolver::passive).begin();
      if (!shared_.tls && !place.address().is_loopback() && !options.plain_beyond_loopback) {
        return fail(Reason::forbidden,
                    fmt::format("{} would serve plain HTTP to the network", options.listen));
      }
      acceptor_ = tcp::acceptor(io_, place);
      return {};
    } catch (const boost::system::system_error& problem) {
      return fail(Reason::unavailable,
                  fmt::format("cannot listen on {}: {}", options.listen, problem.code().message()),
                  "choose an address of this machine and a free port");
    }
  }

  [[nodiscard]] std::string url() const override {
    const tcp::endpoint place = acceptor_.local_endpoint();
    const std::string host = place.address().to_string();
    return fmt::format("{}://{}:{}", shared_.tls ? "https" : "http",
                       place.address().is_v6() ? "[" + host + "]" : host, place.port());
  }

  void run(Handler& handler) override {
    shared_.handler = &handler;
    accept();
    io_.run();
  }

  void stop() override { io_.stop(); }

  void stop_on_signals() override {
    signals_.emplace(io_, SIGTERM, SIGINT).async_wait([this](Fault, int) { stop(); });
  }

  void renew_certificate_on_signal(std::function<void(Result<void>)> tell) override {
    if (!hang_ups_) hang_ups_.emplace(io_, SIGHUP);
    hang_ups_->async_wait([this, tell = std::move(tell)](Fault fault, int) {
      if (fault) return;
      if (shared_.tls) tell(take_certificate());
      renew_certificate_on_signal(tell);
    });
  }

  void soon(std::function<void()> work) override { asio::post(io_, std::move(work)); }

  void every(Millis period, std::function<void()> work) override {
    after(period, [this, period, work = std::move(work)] {
      work();
      every(period, work);
    });
  }

 private:
  // Open connections keep the old context, which OpenSSL counts.
  Result<void> take_certificate() {
    auto tls = load_tls(shared_.options);
    if (!tls) return fail(tls.error());
    shared_.tls.emplace(std::move(*tls));
    return {};
  }

  void after(Millis delay, std::function<void()> work) {
    const auto timer = std::make_shared<asio::steady_timer>(io_, delay);
    timer->async_wait([timer, work = std::move(work)](Fault) { work(); });
  }

  static bool evict_from(Crowd& crowd) {
    if (crowd.idle.empty()) return false;
    crowd.idle.front()->evict();
    return true;
  }

  bool make_room_for(const asio::ip::address& from) {
    const ServerOptions& options = shared_.options;
    const auto known = shared_.by_address.find(from);
    if (!options.plain_beyond_loopback && known != shared_.by_address.end() &&
        known->second.connections >= options.connections_per_address_max)
      return evict_from(known->second);
    return shared_.all.connections < options.connections_max || evict_from(shared_.all);
  }

  void accept() {
    acceptor_.async_accept(peer_, [this](Fault fault, tcp::socket socket) {
      if (fault && (fault != asio::error::no_descriptors || !evict_from(shared_.all)))
        return after(accept_retry, [this] { accept(); });
      if (!fault && make_room_for(peer_.address()))
        std::make_shared<Connection>(shared_, std::move(socket), peer_.address())->start();
      accept();
    });
  }

  Shared shared_;  // Connections use it until `io_` has destroyed them.
  asio::io_context io_{1};
  tcp::acceptor acceptor_{io_};
  tcp::endpoint peer_;
  std::optional<asio::signal_set> signals_;
  std::optional<asio::signal_set> hang_ups_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::listen(ServerOptions options) {
  auto server = std::make_unique<BeastServer>(std::move(options));
  if (auto opened = server->open(); !opened) return fail(opened.error());
  return server;
}

}  // namespace spillway::http

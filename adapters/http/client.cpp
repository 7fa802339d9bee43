#include "adapters/http/client.hpp"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>

#include "adapters/files/environment.hpp"
#include "core/base/text.hpp"

namespace spillway::http {
namespace {

constexpr long connect_timeout_seconds = 10;
constexpr long call_timeout_seconds = 15L * 60;
constexpr int abort_check_ms = 100;

template <class T, auto Free>
using Owned = std::unique_ptr<T, decltype([](T* pointer) { Free(pointer); })>;

std::string part_of(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, 0);
  std::string copy = text ? text : "";
  curl_free(text);
  return copy;
}

bool is_loopback(const std::string& host) {
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) {
    return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return host == "[::1]" || lower_case(host) == "localhost";
}

// libcurl knows only where the machine that built it keeps them. Empty if there are none.
std::string authorities_of_host() {
  if (std::string named = environment_variable("SSL_CERT_FILE"); !named.empty()) return named;
  for (const char* bundle :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(bundle, R_OK) == 0) return bundle;
  }
  return {};
}

std::string fix_for(CURLcode code) {
  switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
      return "check the host's name, and give the CA file if its certificate is a private one";
    case CURLE_SSL_CONNECT_ERROR:
      return "check that the server speaks TLS on that port";
    default:
      return "check the URL, any proxy, and that the server is running";
  }
}

struct Download {
  std::size_t bytes_max = 0;
  std::string body;
};

std::size_t collect(char* data, std::size_t, std::size_t size, void* destination) {
  auto& download = *static_cast<Download*>(destination);
  if (download.body.size() + size > download.bytes_max) return 0;
  download.body.append(data, size);
  return size;
}

}  // namespace

Result<bool> check_url(const std::string& text) {
  const Owned<CURLU, curl_url_cleanup> url{curl_url()};
  const bool parsed = curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
  const std::string scheme = part_of(url.get(), CURLUPART_SCHEME);
  if (!parsed || (scheme != "http" && scheme != "https") ||
      text.find_first_of("?#") < text.size()) {
    return fail(Reason::invalid, fmt::format("{} is not the URL of a server", in_quotes(text)),
                "write it like https://ledger.example.org:7420");
  }
  if (scheme == "http" && !is_loopback(part_of(url.get(), CURLUPART_HOST))) {
    return fail(Reason::invalid,
                fmt::format("{} would send calls over the network unencrypted", in_quotes(text)),
                "use https://; plain http is only for 127.0.0.1, [::1] and localhost");
  }
  return scheme == "https";
}

struct Client::Parts {
  Options options;
  Result<bool> uses_tls;
  CURLM* multi = nullptr;  // It keeps the connection between calls.

  // The easy interface would look at `abort` only once a second.
  CURLcode perform(CURL* easy) const {
    curl_multi_add_handle(multi, easy);
    int running = 1;
    while (!(options.abort && *options.abort) && curl_multi_perform(multi, &running) == CURLM_OK &&
           running > 0) {
      curl_multi_poll(multi, nullptr, 0, abort_check_ms, nullptr);
    }
    int queued = 0;
    const CURLMsg* done = curl_multi_info_read(multi, &queued);
    const CURLcode code = done ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(multi, easy);
    return code;
  }

  void set_transport(CURL* easy, Seconds linger) const {
    if (!*uses_tls) curl_easy_setopt(easy, CURLOPT_NOPROXY, "*");
    static const std::string hosts = authorities_of_host();
    const bool is_private = !options.ca_file.empty();
    const auto or_none = [](const std::string& path) {
      return path.empty() ? nullptr : path.c_str();
    };
    curl_easy_setopt(easy, CURLOPT_CAINFO, or_none(is_private ? options.ca_file : hosts));
    curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, or_none(hosts));
    if (is_private) curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
    curl_easy_setopt(easy, CURLOPT_SOCKS5_AUTH, CURLAUTH_BASIC);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);  // An abort does not wait for a name look-up.
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, connect_timeout_seconds);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT, call_timeout_seconds);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, long{(options.silence_max + linger).count()});
  }
};

Client::Client(Options options) : parts_(std::make_unique<Parts>()) {
  [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  options.base_url = trimmed(options.base_url);
  while (options.base_url.ends_with('/')) options.base_url.pop_back();
  parts_->uses_tls = check_url(options.base_url);
  parts_->options = std::move(options);
  parts_->multi = curl_multi_init();
}

Client::~Client() { curl_multi_cleanup(parts_->multi); }

Result<Response> Client::send(const Request& request) {
  if (!parts_->uses_tls) return fail(parts_->uses_tls.error());
  const Options& options = parts_->options;
  Download download{.bytes_max = options.response_bytes_max};
  std::array<char, CURL_ERROR_SIZE> detail{};
  // An empty Expect spares a large body the round trip of "100 Continue".
  const Owned<curl_slist, curl_slist_free_all> headers{curl_slist_append(nullptr, "Expect:")};
  const Owned<CURL, curl_easy_cleanup> handle{curl_easy_init()};
  CURL* easy = handle.get();

  parts_->set_transport(easy, request.linger);
  curl_easy_setopt(easy, CURLOPT_URL, (options.base_url + request.target).c_str());
  curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(easy, CURLOPT_USERAGENT, "spillway/" SPILLWAY_VERSION);
  if (!request.authorization.empty()) {
    curl_slist_append(headers.get(), ("Authorization: " + request.authorization).c_str());
  }
  if (request.method != "GET") {
    const std::string_view body = request.body.empty() ? "" : request.body;
    curl_slist_append(headers.get(), ("Content-Type: " + request.content_type).c_str());
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, curl_off_t{std::ssize(body)});
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is set above.
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body.data());
  }
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, collect);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, &download);
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, detail.data());

  const CURLcode code = parts_->perform(easy);
  if (code == CURLE_SSL_CACERT_BADFILE) {
    return fail(
        Reason::invalid,
        fmt::format("cannot read certificates from {}",
                    in_quotes(options.ca_file.empty() ? authorities_of_host() : options.ca_file)),
        "give the path of a readable PEM file");
  }
  if (code == CURLE_WRITE_ERROR) {
    return fail(Reason::too_large, fmt::format("{} answered with more than {} bytes",
                                               options.base_url, download.bytes_max));
  }
  if (code != CURLE_OK) {
    return fail(Reason::unavailable,
                fmt::format("no answer from {}: {}", options.base_url,
                            detail.front() ? detail.data() : curl_easy_strerror(code)),
                fix_for(code));
  }
  long status = 0;
  curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
  return Response{.status = static_cast<int>(status), .body = std::move(download.body)};
}

std::string escaped(std::string_view text) {
  if (text.empty()) return {};  // To libcurl a length of 0 means "up to the first NUL".
  const Owned<char, curl_free> result{
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size()))};
  return result.get();
}

}  // namespace spillway::http

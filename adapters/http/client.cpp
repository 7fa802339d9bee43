#include "adapters/http/client.hpp"

#include <fmt/core.h>

#include <array>

#include "adapters/http/carrier.hpp"
#include "core/base/text.hpp"

namespace spillway::http {
namespace {

using namespace curl;

constexpr Seconds call_patience = std::chrono::minutes{15};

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
  Connection connection;

  void set_transport(CURL* easy, const Request& request) const {
    if (!*uses_tls) curl_easy_setopt(easy, CURLOPT_NOPROXY, "*");
    set_usual_options(easy, options.ca_file);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT, long{request.patience.value_or(call_patience).count()});
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME,
                     long{(options.silence_max + request.linger).count()});
  }
};

Client::Client(Options options) : parts_(std::make_unique<Parts>()) {
  options.base_url = trimmed(options.base_url);
  while (options.base_url.ends_with('/')) options.base_url.pop_back();
  parts_->uses_tls = check_url(options.base_url);
  parts_->options = std::move(options);
}

Client::~Client() = default;

Result<Response> Client::send(const Request& request) {
  if (!parts_->uses_tls) return fail(parts_->uses_tls.error());
  const Options& options = parts_->options;
  Download download{.bytes_max = options.response_bytes_max};
  std::array<char, CURL_ERROR_SIZE> detail{};
  // An empty Expect spares a large body the round trip of "100 Continue".
  const Owned<curl_slist, curl_slist_free_all> headers{curl_slist_append(nullptr, "Expect:")};
  Owned<CURL, curl_easy_cleanup> handle{curl_easy_init()};
  CURL* easy = handle.get();

  parts_->set_transport(easy, request);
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

  if (request.wants_websocket) {
    curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  }
  const CURLcode code = request.wants_websocket ? curl_easy_perform(easy)
                                                : parts_->connection.perform(easy, options.abort);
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
  if (request.wants_websocket) {
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, nullptr);
    return open_carrier(std::move(handle), options.base_url + request.target,
                        request.authorization);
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

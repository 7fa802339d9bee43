#include "adapters/curl/curl.hpp"

#include <arpa/inet.h>
#include <unistd.h>

#include "adapters/files/environment.hpp"
#include "core/base/text.hpp"

namespace spillway::curl {
namespace {

constexpr long connect_timeout_seconds = 10;
constexpr int abort_check_ms = 100;

}  // namespace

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

std::string authorities_of_host() {
  if (std::string named = environment_variable("SSL_CERT_FILE"); !named.empty()) return named;
  for (const char* bundle :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(bundle, R_OK) == 0) return bundle;
  }
  return {};
}

void set_usual_options(CURL* easy, const std::string& ca_file) {
  static const std::string hosts = authorities_of_host();
  const bool is_private = !ca_file.empty();
  const auto or_none = [](const std::string& path) {
    return path.empty() ? nullptr : path.c_str();
  };
  curl_easy_setopt(easy, CURLOPT_CAINFO, or_none(is_private ? ca_file : hosts));
  curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, or_none(hosts));
  if (is_private) curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  curl_easy_setopt(easy, CURLOPT_SOCKS5_AUTH, CURLAUTH_BASIC);
  curl_easy_setopt(easy, CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);  // An abort does not wait for a name look-up.
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, connect_timeout_seconds);
}

Connection::Connection() {
  [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  multi_.reset(curl_multi_init());
}

// The easy interface would look at `abort` only once a second.
CURLcode Connection::perform(CURL* easy, const std::atomic<bool>* abort) {
  CURLM* multi = multi_.get();
  curl_multi_add_handle(multi, easy);
  int running = 1;
  while (!(abort && *abort) && curl_multi_perform(multi, &running) == CURLM_OK && running > 0) {
    curl_multi_poll(multi, nullptr, 0, abort_check_ms, nullptr);
  }
  int queued = 0;
  const CURLMsg* done = curl_multi_info_read(multi, &queued);
  const CURLcode code = done ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
  curl_multi_remove_handle(multi, easy);
  return code;
}

}  // namespace spillway::curl

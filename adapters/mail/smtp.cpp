#include "adapters/mail/smtp.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdio>

#include "adapters/curl/curl.hpp"
#include "core/base/text.hpp"

namespace spillway::mail {
namespace {

using namespace curl;

constexpr long timeout_seconds = 60;
constexpr std::size_t line_bytes_max = 900;
constexpr std::size_t word_bytes_max = 20;  // Encoded, such a word keeps within 75 characters.
constexpr long refusals_from = 400;
constexpr long closing_down = 421;

struct Address {
  std::string scheme;
  std::string host;
  bool has_login = false;
};

Address address_of(const Server& server) {
  const Owned<CURLU, curl_url_cleanup> url{curl_url()};
  curl_url_set(url.get(), CURLUPART_URL, server.url.c_str(), 0);
  return {part_of(url.get(), CURLUPART_SCHEME), part_of(url.get(), CURLUPART_HOST),
          !part_of(url.get(), CURLUPART_USER).empty()};
}

std::string text_of(const Letter& letter, const std::string& from) {
  std::string text = fmt::format(
      "From: Spillway <{}>\r\nTo: {}\r\nSubject: {}\r\nDate: {:%a, %d %b %Y %H:%M:%S} +0000\r\n"
      "Message-ID: <{}{}>\r\nAuto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\n"
      "Content-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: 8bit\r\n\r\n",
      from, letter.to, header_text(letter.subject), fmt::gmtime(to_unix(letter.date)), letter.id,
      from.substr(from.find('@')));
  for (const std::string_view line : split_at(letter.body, '\n'))
    text += shortened(line, line_bytes_max) + "\r\n";
  return text;
}

}  // namespace

Result<void> check_server(const Server& server) {
  const Address address = address_of(server);
  if (address.has_login) {
    return fail(Reason::invalid, "the mail server's URL holds a login, which others could read",
                "put it into a file, and name that with --smtp-login");
  }
  if (address.scheme == "smtp" || address.scheme == "smtps") return {};
  return fail(Reason::invalid, in_quotes(server.url) + " is not the URL of a mail server",
              "write it like smtp://mail.example.org:587, or with smtps://");
}

// RFC 2047. Text that looks like such a word is encoded too.
std::string header_text(std::string_view text) {
  const auto is_plain = [](char each) { return each >= ' ' && each <= '~'; };
  if (std::ranges::all_of(text, is_plain) && !text.contains("=?") && text.size() <= line_bytes_max)
    return std::string{text};
  std::string words;
  while (!text.empty()) {
    // A word ends between characters, unless the text is no UTF-8.
    const std::size_t size = std::max<std::size_t>(shortened(text, word_bytes_max).size(), 1);
    words += words.empty() ? "=?UTF-8?Q?" : "\r\n =?UTF-8?Q?";
    for (const char each : text.substr(0, size)) {
      const auto byte = static_cast<unsigned char>(each);
      words += std::isalnum(byte) != 0 ? std::string{each} : fmt::format("={:02X}", byte);
    }
    words += "?=";
    text.remove_prefix(size);
  }
  return words;
}

Result<void> send(const Server& server, const Letter& letter, const std::atomic<bool>& abort) {
  Connection connection;
  const Owned<curl_slist, curl_slist_free_all> recipients{
      curl_slist_append(nullptr, ("<" + letter.to + ">").c_str())};
  std::string text = text_of(letter, server.from);
  const std::unique_ptr<FILE, int (*)(FILE*)> source{fmemopen(text.data(), text.size(), "r"),
                                                     std::fclose};
  if (!source) return fail(Reason::unavailable, "there is no memory for the message");
  std::array<char, CURL_ERROR_SIZE> detail{};
  const Owned<CURL, curl_easy_cleanup> handle{curl_easy_init()};
  CURL* easy = handle.get();

  set_usual_options(easy, server.ca_file);
  curl_easy_setopt(easy, CURLOPT_URL, server.url.c_str());
  curl_easy_setopt(easy, CURLOPT_NOPROXY, "*");
  if (!is_loopback(address_of(server).host) || !server.ca_file.empty())
    curl_easy_setopt(easy, CURLOPT_USE_SSL, long{CURLUSESSL_ALL});
  if (!server.user.empty()) {
    curl_easy_setopt(easy, CURLOPT_USERNAME, server.user.c_str());
    curl_easy_setopt(easy, CURLOPT_PASSWORD, server.password.c_str());
    curl_easy_setopt(easy, CURLOPT_LOGIN_OPTIONS, "AUTH=PLAIN;AUTH=LOGIN");
  }
  curl_easy_setopt(easy, CURLOPT_MAIL_FROM, ("<" + server.from + ">").c_str());
  curl_easy_setopt(easy, CURLOPT_MAIL_RCPT, recipients.get());
  curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
  curl_easy_setopt(easy, CURLOPT_READDATA, source.get());
  curl_easy_setopt(easy, CURLOPT_TIMEOUT, timeout_seconds);
  curl_easy_setopt(easy, CURLOPT_SERVER_RESPONSE_TIMEOUT, timeout_seconds);
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, detail.data());

  const CURLcode code = connection.perform(easy, &abort);
  if (code == CURLE_OK) return {};
  long answer = 0;
  curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &answer);
  const bool is_refusal = is_one_of(code, CURLE_SEND_ERROR, CURLE_WEIRD_SERVER_REPLY) &&
                          answer >= refusals_from && answer != closing_down;
  return fail(is_refusal ? Reason::forbidden : Reason::unavailable,
              fmt::format("{}: {}", server.url,
                          printable(detail.front() ? detail.data() : curl_easy_strerror(code))));
}

}  // namespace spillway::mail

// Hands plain text to a mail server. Beyond loopback it insists on TLS.
#pragma once

#include <atomic>
#include <string>

#include "core/base/time.hpp"

namespace spillway::mail {

struct Server {
  std::string url;  // smtp://HOST:PORT or smtps://HOST:PORT
  std::string from;
  std::string user;  // Empty to log in as nobody.
  std::string password;
  std::string ca_file;
};

Result<void> check_server(const Server& server);

struct Letter {
  std::string to;  // A plain address.
  std::string subject;
  std::string body;
  std::string id;  // Letters and digits, which are the same each time that it is sent.
  Timestamp date;
};

// It is `forbidden` if the server has refused this letter, and else `unavailable`.
Result<void> send(const Server& server, const Letter& letter, const std::atomic<bool>& abort);

// Whatever the text holds, a reader shows it as it is and finds no further header in it.
std::string header_text(std::string_view text);

}  // namespace spillway::mail

// spillway login
#include <fmt/core.h>

#include "cli/framework/connection.hpp"
#include "cli/keys/commands.hpp"
#include "core/base/text.hpp"
#include "core/crypto/jws.hpp"
#include "core/transfer/file_call.hpp"

namespace spillway::cli {
namespace {

int log_in(const Arguments& arguments) {
  auto client = connect(arguments);
  const auto self = must(client.whoami());
  ledger::Login login;
  if (self.role == ledger::Role::tenant && !arguments.has("--no-files")) {
    login.pass = sign_jws(Signed::pass,
                          to_json(ReadingPass{self.name, must(client.info()).now + portal_session}),
                          caller_key(arguments));
  }
  const std::string code = must(client.log_in(login)).token;
  std::string url = client.url();
  if (!url.ends_with('/')) url += '/';
  print(printable(fmt::format("{}#login={}", url, code)) + "\n");
  say("open it within two minutes; it works once");
  return 0;
}

}  // namespace

Command login_command() {
  return {
      .name = "login",
      .summary = "Print a link that signs you in to the ledger's web portal",
      .parameters = with_connection({{Parameter::Kind::flag, "--no-files",
                                      "Do not let the ledger read your jobs' folders for it"}}),
      .example = "spillway login",
      .run = log_in,
      .details =
          "The session lasts eight hours. It can look and cancel, but not submit or move money."};
}

}  // namespace spillway::cli

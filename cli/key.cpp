// spillway key
#include <fmt/format.h>

#include "adapters/files/keys.hpp"
#include "adapters/loop/loop.hpp"
#include "cli/connection.hpp"
#include "cli/groups.hpp"
#include "core/errand.hpp"
#include "core/text.hpp"

namespace spillway::cli {
namespace {

int make_key(const Arguments& arguments) {
  const std::string path = arguments.get("FILE");
  const SecretKey key = SecretKey::generate();
  must(write_new_file(path, key.pem(), 0600));
  if (auto written = write_new_file(path + ".pub", key.public_key().pem(), 0644); !written) {
    unlink(path.c_str());
    throw Failure{written.error()};
  }
  print(
      fmt::format("Wrote the private key {0} and the public key {0}.pub. Share only the latter.\n",
                  printable(path)));
  return 0;
}

void replace_file(const std::string& path, const std::string& text, mode_t mode) {
  const std::string fresh = path + ".part";
  unlink(fresh.c_str());
  must(write_new_file(fresh, text, mode));
  if (rename(fresh.c_str(), path.c_str()) != 0)
    throw Failure{Reason::unavailable, fmt::format("cannot write {}: {}", path, errno_text())};
}

void announce(const Arguments& arguments, const std::vector<std::string>& handovers) {
  auto client = connect(arguments, Caller::anyone);
  for (const std::string& handover : handovers)
    must(Patience::brief()([&] { return client.hand_over(handover); }));
}

// The next key is on disk before the ledger hears of it, and takes the old one's place last. So
// wherever this is cut off, running it again finishes the same rotation.
int rotate(const Arguments& arguments) {
  const std::string path = arguments.get("FILE");
  const SecretKey old = must(read_secret_key(path));
  auto handovers = must(read_handovers(path, old.public_key()));
  const std::string next_path = path + ".next";
  endpoint_of(arguments);
  if (access(next_path.c_str(), F_OK) != 0)
    replace_file(next_path, SecretKey::generate().pem(), 0600);
  const PublicKey next = must(read_secret_key(next_path)).public_key();
  handovers.push_back(sign_handover(old, next, SystemClock{}.now()));
  announce(arguments, {handovers.back()});

  if (handovers.size() == 1) replace_file(path + ".first.pub", old.public_key().pem(), 0644);
  replace_file(path + ".handovers", fmt::format("{}\n", fmt::join(handovers, "\n")), 0644);
  replace_file(path + ".previous", old.pem(), 0600);
  replace_file(path + ".pub", next.pem(), 0644);
  if (rename(next_path.c_str(), path.c_str()) != 0)
    throw Failure{Reason::unavailable, fmt::format("cannot replace {}: {}", path, errno_text())};
  print(fmt::format(
      "{0} is a new key, and the ledger no longer takes the old one. Back up {0}.handovers with "
      "it.\n"
      "If it is a site's, restart spillwayd now; all records still verify with {0}.first.pub.\n",
      printable(path)));
  return 0;
}

int announce_again(const Arguments& arguments) {
  const std::string path = arguments.get("FILE");
  const auto handovers = must(read_handovers(path, must(read_secret_key(path)).public_key()));
  announce(arguments, handovers);
  print(
      fmt::format("The ledger has the {} handover(s) that lead to this key.\n", handovers.size()));
  return 0;
}

int log_in(const Arguments& arguments) {
  auto client = connect(arguments);
  const auto self = must(client.whoami());
  ledger::Login login;
  if (self.role == ledger::Role::tenant && !arguments.has("--no-files")) {
    login.pass = sign_jws(Signed::pass,
                          to_json(ReadingPass{self.name, must(client.info()).now + portal_session}),
                          caller_key(arguments));
  }
  std::string url = endpoint_of(arguments).url;
  if (!url.ends_with('/')) url += '/';
  print(printable(fmt::format("{}#login={}", url, must(client.log_in(login)).token)) + "\n");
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

Group key_group() {
  auto own = with_connection(
      {{Parameter::Kind::word, "FILE", "A site's, a tenant's or finance's private key"}});
  std::erase_if(own, [](const Parameter& each) { return each.name == "--key"; });
  return {"key",
          "Make and rotate keys",
          {{.name = "new",
            .summary = "Make an Ed25519 key: FILE, which only you can read, and FILE.pub",
            .parameters = {{Parameter::Kind::word, "FILE", "Where to write; never overwritten"}},
            .example = "spillway key new acme.key",
            .run = make_key},
           {.name = "rotate",
            .summary = "Replace a key with a new one, for which the old one signs",
            .parameters = own,
            .example = "spillway key rotate acme.key",
            .run = rotate},
           {.name = "announce",
            .summary = "Tell a ledger that was restored from a backup of a key's rotations",
            .parameters = own,
            .example = "spillway key announce acme.key",
            .run = announce_again}}};
}

}  // namespace spillway::cli

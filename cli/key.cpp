// spillway key
#include <fmt/core.h>

#include "adapters/files/files.hpp"
#include "cli/groups.hpp"
#include "cli/output.hpp"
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

}  // namespace

Group key_group() {
  return {"key",
          "Make keys",
          {{.name = "new",
            .summary = "Make an Ed25519 key: FILE, which only you can read, and FILE.pub",
            .parameters = {{Parameter::Kind::word, "FILE", "Where to write; never overwritten"}},
            .example = "spillway key new acme.key",
            .run = make_key}}};
}

}  // namespace spillway::cli

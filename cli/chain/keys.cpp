// spillway chain new-key, import-key and address
#include <fmt/format.h>
#include <unistd.h>

#include "adapters/files/files.hpp"
#include "chain/wallet.hpp"
#include "cli/chain/commands.hpp"
#include "cli/chain/connection.hpp"
#include "cli/framework/output.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

int save(const chain::Key& key, const Arguments& arguments) {
  must(write_new_file(arguments.get("FILE"), key.file_text(), 0600));
  print(key.address() + "\n");
  return 0;
}

std::string passphrase(const Arguments& arguments) {
  if (!arguments.has("--passphrase-file")) {
    const char* typed =
        getpass("The export's passphrase: ");  // NOLINT(concurrency-mt-unsafe): no thread runs.
    if (typed == nullptr)
      throw Failure{Reason::invalid, "the export needs its passphrase", "pass --passphrase-file"};
    return typed;
  }
  // Wallets trim what is typed.
  return std::string{trimmed(
      without_bom(must(read_file(arguments.get("--passphrase-file"), limits::key_file_bytes))))};
}

int new_key(const Arguments& arguments) { return save(chain::Key::generate(), arguments); }

int import_key(const Arguments& arguments) {
  const std::string exported = must(read_file(arguments.get("EXPORT"), limits::key_file_bytes));
  return save(must(chain::import_key(exported, [&] { return passphrase(arguments); })), arguments);
}

int show_address(const Arguments& arguments) {
  print(chain_key(arguments).address() + "\n");
  return 0;
}

}  // namespace

std::vector<Command> chain_key_commands() {
  const Parameter file{word, "FILE", "Where to write the key, for you alone; never overwritten"};
  return {{.name = "new-key",
           .summary = "Make an account's key, and print its address",
           .parameters = {file},
           .example = "spillway chain new-key chain.key",
           .run = new_key},
          {.name = "import-key",
           .summary = "Take over a key that a Cosmos wallet exported, and print its address",
           .parameters = {{word, "EXPORT",
                           "A file with the output of 'keys export', or with 64 hex digits"},
                          file,
                          {option, "--passphrase-file",
                           "Holds the export's passphrase; by default you are asked", "FILE"}},
           .example = "spillway chain import-key exported.txt chain.key",
           .run = import_key},
          {.name = "address",
           .summary = "Print a key's address",
           .parameters = {chain_key_option()},
           .example = "spillway chain address --key chain.key",
           .run = show_address}};
}

}  // namespace spillway::cli

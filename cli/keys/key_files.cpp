#include "cli/keys/key_files.hpp"

#include <fmt/core.h>

#include "adapters/files/files.hpp"
#include "cli/framework/command.hpp"

namespace spillway::cli {

void write_key_pair(const std::string& path) {
  const SecretKey key = SecretKey::generate();
  must(write_new_file(path, key.pem(), 0600));
  if (auto written = write_new_file(path + ".pub", key.public_key().pem(), 0644); !written) {
    unlink(path.c_str());
    throw Failure{written.error()};
  }
}

void replace_file(const std::string& path, const std::string& text, mode_t mode) {
  const std::string fresh = path + ".part";
  unlink(fresh.c_str());
  must(write_new_file(fresh, text, mode));
  if (rename(fresh.c_str(), path.c_str()) != 0)
    throw Failure{Reason::unavailable, fmt::format("cannot write {}: {}", path, errno_text())};
}

}  // namespace spillway::cli

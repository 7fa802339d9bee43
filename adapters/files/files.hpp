// Small local files: settings, scripts and keys. Each error names the path.
#pragma once

#include <unistd.h>

#include <string>
#include <string_view>
#include <utility>

#include "core/base/error.hpp"
#include "core/crypto/crypto.hpp"

namespace spillway {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Fd() {
    if (number_ >= 0) close(number_);
  }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// The system's words for `errno`.
std::string errno_text();

// Stops reading as soon as the file is known to be too large.
Result<std::string> read_file(const std::string& path, std::size_t bytes_max);
Result<std::string> read_to_end(int fd, const std::string& name, std::size_t bytes_max);

// False, with `errno` set, if not all of it could be written.
bool write_fully(int fd, std::string_view content);

// Never replaces a file, and syncs before it returns.
Result<void> write_new_file(const std::string& path, std::string_view content, mode_t mode);

// The systemd credential NAME in place of /etc/spillway/NAME, where the unit passes one.
std::string credential_or(const std::string& path);

Result<SecretKey> read_secret_key(const std::string& path);
Result<PublicKey> read_public_key(const std::string& path);

// Creates the folder for its owner alone if need be, and locks it for as long as the result lives.
// It is a `conflict` if another process has it.
Result<Fd> lock_folder(const std::string& path);

}  // namespace spillway

#pragma once

#include <map>
#include <string>

#include "config/config.hpp"
#include "core/crypto.hpp"

namespace spillway {

struct Site {
  Config config;
  SecretKey key;
  std::map<std::string, PublicKey> tenant_keys;
  // The pool's users that owned a tenant's folder at the start, by tenant. The journal has that
  // too, unless it was lost.
  std::map<std::string, std::string> folder_owners;
};

}  // namespace spillway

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
};

}  // namespace spillway

#pragma once

#include <map>
#include <set>
#include <string>

#include "config/config.hpp"
#include "core/request/secrets.hpp"

namespace spillway {

struct Site {
  Config config;
  SecretKey key;
  std::map<std::string, PublicKey> tenant_keys;
  // The pool's users that owned a tenant's folder at the start, by tenant. The journal has that
  // too, unless it was lost.
  std::map<std::string, std::string> folder_owners;

  std::vector<std::string> handovers;  // That lead to `key`.
  std::optional<SecretKey> previous_key;
  // Of the tenants whose handovers have moved `tenant_keys` on: the key that was pinned.
  std::map<std::string, PublicKey> retired_keys;
  std::set<std::string> removed;  // Tenants that are leaving or gone. Neither may post a job.

  [[nodiscard]] Result<Variables> secrets_of(const JobRequest& request) const {
    return open_secrets(request, key, previous_key);
  }
};

}  // namespace spillway

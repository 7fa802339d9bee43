// What the daemon does before it has threads, while it may still be root.
#pragma once

#include <memory>

#include "daemon/process/settings.hpp"

namespace spillway {

// The workspace's folder for the second copy of the chain's records. No tenant can have this name.
inline constexpr const char* record_copy_name = ".records";

struct Started {
  std::unique_ptr<Launcher> launcher;
  Site site;
  Fd state_lock;
  Origin origin;
  std::optional<chain::Key> chain_key;
};

// Reads the config, forks the launcher, reads the keys, gives up root and locks the state folder.
Result<Started> start_up(const std::string& config_path);

}  // namespace spillway

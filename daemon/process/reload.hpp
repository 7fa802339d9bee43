// Reads the config file anew. The daemon is no longer root, so a child of the launcher reads it.
#pragma once

#include "daemon/process/settings.hpp"

namespace spillway {

// Forks, as `Launcher::start` does.
Result<std::unique_ptr<Launcher>> start_launcher(const Config& config, const Origin& origin);

struct Reread {
  Site site;
  std::string digest;  // For `Launcher::recast`.
};

// It blocks. It fails for a change that only a restart can make.
Result<Reread> reread(const Launcher& launcher, const Origin& origin, const Site& first);

void apply_log_settings(const Config& config);

}  // namespace spillway

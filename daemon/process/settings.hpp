// From the config file to what the daemon and its children work by, at the start and at a reload.
#pragma once

#include <vector>

#include "adapters/process/launcher.hpp"
#include "adapters/slurm/scheduler.hpp"
#include "adapters/workspace/settings.hpp"
#include "chain/key.hpp"
#include "daemon/state/site.hpp"

namespace spillway {

// What the process was started with, which a child or a later moment no longer shows.
struct Origin {
  static Result<Origin> of(const std::string& config_path);

  std::string config_path;
  std::string slurm_conf;
  std::string slurm_conf_server;
  std::string own_user;  // Empty for root.
};

// Without the tenants that a daemon which is not root cannot serve. `dropped` says why.
Result<Config> parse_served(std::string_view text, const Origin& origin,
                            std::vector<std::string>& dropped);

// These need root's rights.
Result<std::map<std::string, PublicKey>> read_tenant_keys(const Config& config);
Result<SecretKey> read_site_key(const Config& config);
Result<chain::Key> read_chain_key(const Config& config);

// A user that the directory does not know just now passes: its jobs wait, and are checked then.
Result<void> check_users(const Config& config);
// That no user who is new to its tenant since `before` still owns another tenant's files.
Result<void> check_former_tenants(const Config& config, const Config& before = {});
Result<void> check_state_dir(const Config& config);

SlurmSettings slurm_settings(const Config& config, const Origin& origin);
WorkspaceSettings workspace_settings(const Config& config);

}  // namespace spillway

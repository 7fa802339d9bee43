#include "daemon/process/settings.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "adapters/files/environment.hpp"
#include "adapters/files/mounts.hpp"
#include "adapters/process/users.hpp"
#include "adapters/workspace/owners.hpp"
#include "core/base/input_limits.hpp"
#include "daemon/process/workspace_setup.hpp"

namespace spillway {
namespace {

namespace fs = std::filesystem;

constexpr Seconds upload_retention_min = std::chrono::days{1};  // A large upload takes its time.

constexpr std::size_t ca_bytes_max = limits::mib;

std::unexpected<Error> in_table(const std::string& table, const Error& error) {
  return fail(error.reason, fmt::format("{}: {}", table, error.cause), error.fix);
}

std::string program_on_nodes(const Config& config) {
  if (!config.workflows.program.empty()) return config.workflows.program;
  return fs::read_symlink("/proc/self/exe").replace_filename("spillway");
}

}  // namespace

Result<Origin> Origin::of(const std::string& config_path) {
  Origin origin{fs::absolute(config_path), environment_variable("SLURM_CONF"),
                environment_variable("SLURM_CONF_SERVER")};
  if (!origin.slurm_conf.empty()) origin.slurm_conf = fs::absolute(origin.slurm_conf);
  if (geteuid() == 0) return origin;
  const auto self = find_user(geteuid());
  if (!self) return fail(self.error());
  origin.own_user = self->name;
  return origin;
}

Result<Config> parse_served(std::string_view text, const Origin& origin,
                            std::vector<std::string>& dropped) {
  auto config = parse_config(text, origin.config_path);
  if (!config || origin.own_user.empty()) return config;
  std::erase_if(config->tenants, [&](const auto& entry) {
    if (entry.second.user == origin.own_user) return false;
    dropped.push_back(fmt::format("tenant {} is not served: only root can run jobs as user {}",
                                  entry.first, entry.second.user));
    return true;
  });
  if (std::erase_if(config->pool.users,
                    [&](const std::string& user) { return user != origin.own_user; }) > 0) {
    dropped.emplace_back("the pool is not used: only root can run jobs as its users");
  }
  return config;
}

Result<std::map<std::string, PublicKey>> read_tenant_keys(const Config& config) {
  std::map<std::string, PublicKey> keys;
  for (const auto& [name, tenant] : config.tenants) {
    if (tenant.key.empty()) continue;
    const auto key = read_public_key(tenant.key);
    if (!key) return in_table(fmt::format("[tenants.{}] key", name), key.error());
    keys.emplace(name, *key);
  }
  return keys;
}

Result<SecretKey> read_site_key(const Config& config) {
  auto key = read_secret_key(credential_or(config.site.key));
  return key ? std::move(key) : in_table("[site] key", key.error());
}

Result<chain::Key> read_chain_key(const Config& config) {
  auto key = chain::Key::from_file(credential_or(config.chain->key));
  return key ? std::move(key) : in_table("[chain] key", key.error());
}

Result<void> check_users(const Config& config) {
  if (geteuid() != 0) return {};
  std::vector<std::pair<std::string, std::string>> users;
  users.reserve(config.tenants.size() + config.pool.users.size());
  for (const auto& [name, tenant] : config.tenants)
    users.emplace_back(fmt::format("[tenants.{}] user", name), tenant.user);
  for (const std::string& user : config.pool.users) users.emplace_back("[pool] users", user);
  std::map<uid_t, std::string> taken;
  if (const auto own = find_user(config.site.user.value_or("spillway")))
    taken[own->uid] = "the daemon itself";
  for (const auto& [table, name] : users) {
    const auto user = find_tenant_user(name, config.site.min_tenant_uid);
    if (!user && user.error().reason == Reason::not_found) continue;
    if (!user) return in_table(table, user.error());
    if (const auto [first, is_new] = taken.try_emplace(user->uid, table); !is_new) {
      return fail(Reason::invalid,
                  fmt::format("{}: the Unix user '{}' is also that of {}, whose files its jobs "
                              "could read and change",
                              table, name, first->second),
                  "give each a user of its own");
    }
  }
  return {};
}

Result<void> check_former_tenants(const Config& config, const Config& before) {
  std::optional<FolderOwners> owners;  // Read only if need be, since the share may hang.
  for (const auto& [name, tenant] : config.tenants) {
    const auto known = before.tenants.find(name);
    if (geteuid() != 0 || (known != before.tenants.end() && known->second.user == tenant.user))
      continue;
    const auto user = find_user(tenant.user);
    if (!user) continue;
    if (!owners) {
      owners = owners_in(
          WorkspaceSettings{.dir = config.site.workspace_dir, .home_dir = config.storage.home_dir}
              .folders());
    }
    if (auto own = check_sole_tenant(*owners, *user, name); !own)
      return in_table(fmt::format("[tenants.{}] user", name), own.error());
  }
  return {};
}

Result<void> check_state_dir(const Config& config) {
  const auto type = network_file_system(config.site.state_dir);
  if (!type) return {};
  return fail(Reason::invalid,
              fmt::format("[site] state_dir: {} lies on a network file system ({}), where the "
                          "journal's locks and syncs cannot be trusted",
                          config.site.state_dir, *type),
              "put it on a local disk");
}

SlurmSettings slurm_settings(const Config& config, const Origin& origin) {
  SlurmSettings slurm{
      .users = config.pool.users,
      .token_file = config.slurm.auth == SlurmAuth::jwt ? config.slurm.token_file : "",
      .conf = config.slurm.conf.empty() ? origin.slurm_conf : config.slurm.conf,
      .gpu_command = config.idle.gpu_command,
      .conf_server =
          config.slurm.conf_server.empty() ? origin.slurm_conf_server : config.slurm.conf_server,
      .tenant_tokens = config.slurm.tenant_tokens,
      .node_program = config.site.interactive ? program_on_nodes(config) : ""};
  for (const auto& [name, tenant] : config.tenants) slurm.users.push_back(tenant.user);
  return slurm;
}

WorkspaceSettings workspace_settings(const Config& config) {
  const Config::Storage& storage = config.storage;
  const auto terms_of = [&](const Config::Tenant& tenant) -> WorkspaceSettings::Tenant {
    return {tenant.user, tenant.home_quota.value_or(storage.home_quota),
            tenant.scratch_quota.value_or(storage.scratch_quota), tenant.allow_own_jobs};
  };
  WorkspaceSettings workspace{
      .dir = config.site.workspace_dir,
      .home_dir = storage.home_dir,
      .setup_script = config.site.setup_script,
      .upload_retention = std::min(WorkspaceSettings{}.upload_retention,
                                   std::max(storage.retention, upload_retention_min)),
      .pool_users = config.pool.users,
      .pool_terms = terms_of(config.pool.terms),
      .least_uid = config.site.min_tenant_uid,
      .containers = config.containers,
      .heads = {.program = program_on_nodes(config),
                .ledger_url = config.workflows.ledger_url.empty() ? config.ledger.url
                                                                  : config.workflows.ledger_url}};
  workspace.stand_in_mark = stand_in_mark(config);
  workspace.heads.ca = read_file(config.ledger.ca_file, ca_bytes_max).value_or("");
  for (const auto& [name, tenant] : config.tenants) workspace.tenants[name] = terms_of(tenant);
  return workspace;
}

}  // namespace spillway

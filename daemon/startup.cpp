#include "daemon/startup.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "adapters/log/log.hpp"
#include "adapters/process/users.hpp"
#include "adapters/slurm/scheduler.hpp"
#include "adapters/workspace/workspace.hpp"

namespace spillway {
namespace {

constexpr const char* default_user = "spillway";
constexpr Seconds upload_retention_min = std::chrono::days{1};  // A large upload takes its time.

bool is_a_tenants(const Config& config, const std::string& user) {
  return std::ranges::any_of(config.tenants,
                             [&](const auto& entry) { return entry.second.user == user; });
}

Result<void> keep_own_tenants(Config& config) {
  const auto self = find_user(geteuid());
  if (!self) return fail(self.error());
  std::erase_if(config.tenants, [&](const auto& entry) {
    if (entry.second.user == self->name) return false;
    log::warn("tenant {} is not served: only root can run jobs as user {}", entry.first,
              entry.second.user);
    return true;
  });
  log::warn(
      "not started as root, so tenants are not isolated: their jobs run as {}, and can read the "
      "site's key and journal",
      self->name);
  return {};
}

Result<std::string> unprivileged_user(const Config& config) {
  std::string wanted = config.site.user.value_or(default_user);
  if (is_a_tenants(config, wanted)) {
    return fail(
        Reason::invalid,
        fmt::format("the daemon and a tenant would both run as {}, so jobs could change the "
                    "journal",
                    wanted),
        "set [site] user to a user of its own");
  }
  if (config.site.user || find_user(wanted)) return wanted;
  // A first trial should not need a new account.
  for (const char* spare : {"nobody", "daemon", "bin"}) {
    if (is_a_tenants(config, spare) || !find_user(spare)) continue;
    log::warn(
        "there is no user {}, so the daemon runs as {}; for production, create it with "
        "'useradd --system {}' and give it the state folder",
        wanted, spare, wanted);
    return spare;
  }
  return wanted;
}

Result<std::unique_ptr<Launcher>> start_launcher(const Config& config) {
  SlurmSettings slurm{
      .token_file = config.slurm.auth == SlurmAuth::jwt ? config.slurm.token_file : "",
      .conf = config.slurm.conf};
  const Config::Storage& storage = config.storage;
  WorkspaceSettings workspace{
      .dir = config.site.workspace_dir,
      .home_dir = storage.home_dir,
      .setup_script = config.site.setup_script,
      .upload_retention = std::min(WorkspaceSettings{}.upload_retention,
                                   std::max(storage.retention, upload_retention_min))};
  for (const auto& [name, tenant] : config.tenants) {
    slurm.users.push_back(tenant.user);
    workspace.tenants[name] = {tenant.user, tenant.home_quota.value_or(storage.home_quota),
                               tenant.scratch_quota.value_or(storage.scratch_quota)};
  }
  return Launcher::start({slurm_role(std::move(slurm)), workspace_role(std::move(workspace))});
}

Result<Site> with_keys(Config config) {
  const auto key = read_secret_key(config.site.key);
  if (!key) return fail(key.error().reason, "[site] key: " + key.error().cause, key.error().fix);
  Site site{std::move(config), *key};
  for (const auto& [name, tenant] : site.config.tenants) {
    const auto each = read_public_key(tenant.key);
    if (!each) {
      return fail(each.error().reason,
                  fmt::format("[tenants.{}] key: {}", name, each.error().cause), each.error().fix);
    }
    site.tenant_keys.emplace(name, *each);
  }
  return site;
}

Result<void> give_up_root(const Config& config) {
  const auto user = unprivileged_user(config);
  if (!user) return fail(user.error());
  auto dropped = drop_privilege(*user, config.site.state_dir);
  if (!dropped && dropped.error().reason == Reason::not_found) {
    dropped.error().fix =
        fmt::format("create it with 'useradd --system {}', or set [site] user", *user);
  }
  return dropped;
}

}  // namespace

Result<Started> start_up(const std::string& config_path) {
  auto config = load_config(config_path);
  if (!config) return fail(config.error());
  log::set_level(from_name<log::Level>(config->site.log_level).value_or(log::Level::info));
  const bool root = geteuid() == 0;
  if (!root) {
    if (auto kept = keep_own_tenants(*config); !kept) return fail(kept.error());
  }

  auto launcher = start_launcher(*config);
  if (!launcher) return fail(launcher.error());
  auto site = with_keys(std::move(*config));
  if (!site) return fail(site.error());

  if (root) {
    if (auto dropped = give_up_root(site->config); !dropped) return fail(dropped.error());
  }
  umask(S_IRWXG | S_IRWXO);
  auto lock = lock_folder(site->config.site.state_dir);
  if (!lock && lock.error().reason == Reason::conflict) {
    lock.error().cause = fmt::format("another spillwayd is already using the state folder {}",
                                     site->config.site.state_dir);
  }
  if (!lock) return fail(lock.error());
  return Started{std::move(*launcher), std::move(*site), std::move(*lock)};
}

}  // namespace spillway

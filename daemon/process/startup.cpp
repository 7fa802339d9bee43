#include "daemon/process/startup.hpp"

#include <sys/stat.h>

#include "adapters/files/keys.hpp"
#include "adapters/log/log.hpp"
#include "adapters/process/users.hpp"
#include "adapters/workspace/mark.hpp"
#include "adapters/workspace/owners.hpp"
#include "daemon/process/reload.hpp"
#include "daemon/process/workspace_setup.hpp"

namespace spillway {
namespace {

Result<Config> read_config(const Origin& origin) {
  const auto text = read_file(origin.config_path, config_bytes_max);
  if (!text) return fail(text.error());
  std::vector<std::string> dropped;
  auto config = parse_served(*text, origin, dropped);
  if (!config) return config;
  apply_log_settings(*config);
  for (const std::string& why : dropped) log::warn("{}", why);
  if (!origin.own_user.empty()) {
    log::warn(
        "not started as root, so tenants are not isolated: their jobs run as {}, and can read the "
        "site's key and journal",
        origin.own_user);
  }
  if (auto local = check_state_dir(*config); !local) return fail(local.error());
  if (auto sound = check_users(*config); !sound) return fail(sound.error());
  return config;
}

std::map<std::string, std::string> folder_owners(const Config& config) {
  std::map<uid_t, std::string> pool;
  for (const std::string& name : config.pool.users) {
    if (const auto user = find_user(name)) pool[user->uid] = name;
  }
  std::map<std::string, std::string> owners;
  if (pool.empty()) return owners;
  for (const auto& [uid, folder] : owners_in({config.site.workspace_dir})) {
    if (pool.contains(uid)) owners[folder.filename()] = pool.at(uid);
  }
  return owners;
}

Result<Site> with_keys(Config config) {
  const auto key = read_site_key(config);
  if (!key) return fail(key.error());
  auto tenant_keys = read_tenant_keys(config);
  if (!tenant_keys) return fail(tenant_keys.error());
  auto owners = folder_owners(config);
  auto handovers = read_handovers(config.site.key, key->public_key());
  if (!handovers) return fail(handovers.error());
  const auto previous = read_secret_key(config.site.key + ".previous");
  return Site{std::move(config),       *key,
              std::move(*tenant_keys), std::move(owners),
              std::move(*handovers),   previous ? std::optional{*previous} : std::nullopt};
}

Result<void> give_up_root(const Config& config, const std::string& stand_in) {
  const std::string user = config.site.user.value_or("spillway");
  if (const auto found = find_user(user);
      found && config.chain && check_mark(config.site.workspace_dir, stand_in))
    create_folder_for(*found, config.site.workspace_dir, record_copy_name);
  auto dropped = drop_privilege(user, config.site.state_dir);
  if (!dropped && dropped.error().reason == Reason::not_found) {
    dropped.error().fix = fmt::format(
        "the daemon needs a user of its own: create it with 'useradd --system {}', or name another "
        "as [site] user",
        user);
  }
  return dropped;
}

}  // namespace

Result<Started> start_up(const std::string& config_path) {
  auto origin = Origin::of(config_path);
  if (!origin) return fail(origin.error());
  auto config = read_config(*origin);
  if (!config) return fail(config.error());
  // Without it the daemon runs and says so, and takes up work once the mark is there.
  const auto workspace = set_up_workspace(*config);
  if (!workspace) log::warn("{}", to_string(workspace.error()));
  const std::string stand_in = stand_in_mark(*config);
  auto launcher = start_launcher(*config, *origin);
  if (!launcher) return fail(launcher.error());
  auto site = with_keys(std::move(*config));
  if (!site) return fail(site.error());
  std::optional<chain::Key> chain_key;
  if (site->config.chain) {
    auto key = read_chain_key(site->config);
    if (!key) return fail(key.error());
    chain_key = std::move(*key);
  }

  if (origin->own_user.empty()) {
    if (auto dropped = give_up_root(site->config, stand_in); !dropped) return fail(dropped.error());
  }
  umask(S_IRWXG | S_IRWXO);
  auto lock = lock_folder(site->config.site.state_dir);
  if (!lock && lock.error().reason == Reason::conflict) {
    lock.error().cause = fmt::format("another spillwayd is already using the state folder {}",
                                     site->config.site.state_dir);
  }
  if (!lock) return fail(lock.error());
  if (workspace) remember_workspace(site->config, stand_in);
  return Started{std::move(*launcher), std::move(*site), std::move(*lock), std::move(*origin),
                 std::move(chain_key)};
}

}  // namespace spillway

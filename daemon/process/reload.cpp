#include "daemon/process/reload.hpp"

#include "adapters/log/log.hpp"
#include "adapters/process/pool.hpp"
#include "adapters/workspace/workspace.hpp"

namespace spillway {
namespace {

constexpr const char* role_name = "settings";
constexpr Seconds reload_patience{30};  // The directory is asked for each user.

struct Filed {
  Bytes text;
  std::map<std::string, PublicKey> keys;
};

void describe(Json& json, Filed& filed) {
  json.field("text", filed.text);
  json.field("keys", filed.keys);
}

constexpr Call<Nothing, Filed> read_call{"read"};

Result<Filed> read_as_root(const Origin& origin, const Config& in_force) {
  auto text = read_file(origin.config_path, config_bytes_max);
  if (!text) return fail(text.error());
  std::vector<std::string> dropped;
  const auto config = parse_served(*text, origin, dropped);
  if (!config) return fail(config.error());
  if (auto sound = check_users(*config); !sound) return fail(sound.error());
  if (auto own = check_former_tenants(*config, in_force); !own) return fail(own.error());
  auto keys = read_tenant_keys(*config);
  if (!keys) return fail(keys.error());
  return Filed{{std::move(*text)}, std::move(*keys)};
}

std::vector<Role> roles_for(const Config& config, const Origin& origin) {
  const auto serve = [origin, config](const Order&) {
    Service service;
    service.on(read_call, [&](Nothing) { return read_as_root(origin, config); });
    std::ignore = service.answer_next();
  };
  return {slurm_role(slurm_settings(config, origin)),
          workspace_role(workspace_settings(config)),
          {role_name, serve}};
}

std::string_view needs_restart(const Config& old, const Config& next) {
  if (old.site.name != next.site.name) return "[site] name";
  if (old.site.key != next.site.key) return "[site] key";
  if (old.site.user != next.site.user) return "[site] user";
  if (old.site.state_dir != next.site.state_dir) return "[site] state_dir";
  if (old.site.workspace_dir != next.site.workspace_dir) return "[site] workspace_dir";
  if (old.storage.home_dir != next.storage.home_dir) return "[storage] home_dir";
  if (old.ledger.url != next.ledger.url) return "[ledger] url";
  if (old.ledger.ca_file != next.ledger.ca_file) return "[ledger] ca_file";
  if (old.chain != next.chain) return "[chain]";
  return old.metrics.listen != next.metrics.listen ? "[metrics] listen" : "";
}

}  // namespace

Result<std::unique_ptr<Launcher>> start_launcher(const Config& config, const Origin& origin) {
  return Launcher::start(
      roles_for(config, origin), [&](const std::string& digest) -> Result<std::vector<Role>> {
        const auto text = read_file(origin.config_path, config_bytes_max);
        if (!text || sha256_hex(*text) != digest)
          return fail(Reason::conflict, "the config file changed while it was being read");
        std::vector<std::string> dropped;
        const auto next = parse_served(*text, origin, dropped);
        if (!next) return fail(next.error());
        return roles_for(*next, origin);
      });
}

Result<Reread> reread(const Launcher& launcher, const Origin& origin, const Site& first) {
  Loop loop;
  Pool child{loop,
             launcher,
             {.role = role_name,
              .deadline = reload_patience,
              .answer_bytes = 4 * config_bytes_max,
              .explain = [](const std::string& what, const std::string& output) {
                return Error{Reason::unavailable,
                             fmt::format("the reader of the config file {} {}", what, output),
                             "check that its disk and the user directory answer"};
              }}};
  auto filed = await<Filed>(loop, [&](const auto& reply) { child.call(read_call, {}, reply); });
  if (!filed) return fail(filed.error());

  auto& [text, keys] = *filed;
  std::vector<std::string> dropped;
  auto config = parse_served(text.data, origin, dropped);
  if (!config) return fail(config.error());
  if (const auto key = needs_restart(first.config, *config); !key.empty()) {
    return fail(Reason::conflict, fmt::format("{} has changed, which a reload cannot apply", key),
                "restart spillwayd, or change it back");
  }
  for (const std::string& why : dropped) log::warn("{}", why);
  Reread next{first, sha256_hex(text.data)};
  next.site.config = std::move(*config);
  next.site.tenant_keys = std::move(keys);
  return next;
}

void apply_log_settings(const Config& config) {
  log::set_level(from_name<log::Level>(config.site.log_level).value_or(log::Level::info));
  log::set_json(config.site.log_format == "json");
}

}  // namespace spillway

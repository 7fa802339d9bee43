#include "daemon/state/live_config.hpp"

#include <algorithm>
#include <set>
#include "core/crypto/handover.hpp"

namespace spillway {
namespace {

constexpr Seconds maintenance_memory = limits::request_lifetime + postponement_max;

bool lists(const std::vector<Maintenance>& windows, const Maintenance& window) {
  return std::ranges::find(windows, window) != windows.end();
}

// The file's word on a tenant or a user comes first.
void add_leases(Site& site, const Controls& controls) {
  const Config::Pool& pool = site.config.pool;
  const std::set<std::string> users{pool.users.begin(), pool.users.end()};
  for (const auto& [name, lease] : controls.leases) {
    if (!users.contains(lease.user) || site.config.tenants.contains(name)) continue;
    site.tenant_keys.emplace(name, lease.key);
    (site.config.tenants[name] = pool.terms).user = lease.user;
  }
}

void remove_tenants(Site& site, const Controls& controls) {
  for (const auto& [name, removal] : controls.removals) {
    if (site.config.tenants.contains(name) && !removal.is_filed) continue;
    site.removed.insert(name);
    if (!removal.is_gone) continue;
    site.config.tenants.erase(name);
    site.tenant_keys.erase(name);
    if (removal.is_erased) site.folder_owners.erase(name);
  }
}

void retire_keys(Site& site, const Controls& controls) {
  for (const auto& [tenant, handovers] : controls.handovers) {
    const auto pinned = site.tenant_keys.find(tenant);
    if (pinned == site.tenant_keys.end()) continue;
    Lineage keys{pinned->second};
    if (extend(keys, handovers) && keys.size() > 1)
      site.retired_keys[tenant] = std::exchange(pinned->second, keys.back());
  }
}

// Where a group lends and sets no limit itself, it has what its members have together.
void pool_quotas(Config& config, const std::string& name, Config::Group& group) {
  std::optional<Amounts> sum;
  for (const auto& [ignored, tenant] : config.tenants) {
    if (tenant.group != name) continue;
    const Amounts& own = tenant.limits.amounts;
    if (sum) {
      std::erase_if(*sum, [&](const auto& each) { return !own.contains(each.first); });
      for (auto& [resource, amount] : *sum) amount += own.at(resource);
      continue;
    }
    sum = own;
    std::erase_if(*sum, [](const auto& each) { return !resource::is_held(each.first); });
  }
  if (sum) group.limits.amounts.merge(*sum);
}

}  // namespace

static void describe(Json& json, Lease& lease) {
  json.field("user", lease.user);
  json.field("key", lease.key);
}

static void describe(Json& json, Intrusions& intrusions) {
  json.field("searched_until", intrusions.searched_until);
  json.sparse("audited", intrusions.audited);
}

static void describe(Json& json, Removal& removal) {
  json.field("user", removal.user);
  json.sparse("gone", removal.is_gone);
  json.sparse("erased", removal.is_erased);
  json.sparse("filed", removal.is_filed);
}

void describe(Json& json, Controls& controls) {
  json.object();
  json.sparse("draining", controls.draining);
  json.sparse("suspended", controls.suspended);
  json.sparse("overrides", controls.overrides);
  json.sparse("leases", controls.leases);
  json.sparse("begun", controls.begun);
  json.sparse("first_admissions", controls.first_admissions);
  json.sparse("intrusions", controls.intrusions);
  json.sparse("handovers", controls.handovers);
  json.sparse("removals", controls.removals);
}

Site LiveConfig::with(Site filed) const {
  Config& config = filed.config;
  // One whose table has left the file lies dormant.
  const auto apply_overrides = [&](bool of_pool) {
    for (const auto& [key, value] : controls_.overrides) {
      if (key.starts_with("pool.") == of_pool) std::ignore = apply_override(config, key, value);
    }
  };
  apply_overrides(true);
  remove_tenants(filed, controls_);
  add_leases(filed, controls_);
  retire_keys(filed, controls_);
  apply_overrides(false);
  for (auto& [name, group] : config.groups) {
    if (group.borrowing) pool_quotas(config, name, group);
  }
  for (const Maintenance& window : controls_.begun) {
    if (!lists(config.maintenance, window)) config.maintenance.push_back(window);
  }
  std::ranges::sort(config.maintenance, {}, &Maintenance::start);
  return filed;
}

void LiveConfig::follow_file() {
  unsaved_ |= std::erase_if(controls_.removals, [&](const auto& entry) {
                return is_filed(entry.first) && !entry.second.is_filed;
              }) > 0;
  for (auto& [name, removal] : controls_.removals)
    unsaved_ |= std::exchange(removal.is_filed, is_filed(name)) != is_filed(name);
}

void LiveConfig::renew() {
  follow_file();
  site_ = with(filed_);
  ++version_;
  ++terms_version_;
}

void LiveConfig::adopt(Site filed) {
  filed_ = std::move(filed);
  renew();
}

void LiveConfig::adopt(Controls controls) {
  controls_ = std::move(controls);
  renew();
}

std::optional<std::string> LiveConfig::vacancy_for(const std::string& tenant) const {
  if (site_.config.tenants.contains(tenant) || controls_.leases.contains(tenant) ||
      site_.removed.contains(tenant))
    return std::nullopt;
  std::set<std::string_view> leased;
  for (const auto& [name, lease] : controls_.leases) leased.insert(lease.user);
  for (const auto& [name, removal] : controls_.removals) {
    if (!removal.is_erased) leased.insert(removal.user);
  }
  const std::vector<std::string>& users = site_.config.pool.users;
  for (const auto& [owner, user] : site_.folder_owners) {
    if (owner == tenant && !leased.contains(user) && std::ranges::count(users, user) > 0)
      return user;
    leased.insert(user);
  }
  for (const std::string& user : users) {
    // One that has run jobs was some tenant's, and may still own its files.
    if (!leased.contains(user) && !controls_.first_admissions.contains(user)) return user;
  }
  return std::nullopt;
}

void LiveConfig::lease(const std::string& tenant, Lease lease) {
  controls_.leases.emplace(tenant, std::move(lease));
  unsaved_ = true;
  site_ = with(filed_);
  ++version_;
}

bool LiveConfig::follow_handovers(const std::string& tenant, std::span<const std::string> handovers,
                                  const std::optional<PublicKey>& last) {
  const auto in_force = site_.tenant_keys.find(tenant);
  if (in_force == site_.tenant_keys.end() || handovers.size() > limits::handovers) return false;
  // Those from before the operator pinned another key lead nowhere.
  std::vector<std::string> chain;
  if (site_.retired_keys.contains(tenant)) chain = controls_.handovers.at(tenant);
  PublicKey key = in_force->second;
  for (const std::string& compact : handovers) {
    if (key == last || chain.size() == limits::handovers) break;
    const auto handover =
        claimed_signer(Signed::handover, compact) == key ? open_handover(compact) : fail(Error{});
    if (!handover) continue;
    key = handover->to;
    chain.push_back(compact);
  }
  if (key == in_force->second || key != last.value_or(key)) return false;
  controls_.handovers[tenant] = std::move(chain);
  unsaved_ = true;
  site_ = with(filed_);
  ++version_;
  return true;
}

void LiveConfig::finish_removal(const std::string& tenant) {
  controls_.removals.at(tenant).is_gone = true;
  controls_.leases.erase(tenant);
  controls_.suspended.erase(tenant);
  std::erase_if(controls_.overrides, [&](const auto& entry) {
    return entry.first.starts_with("tenants." + tenant + ".");
  });
  unsaved_ = true;
  renew();
}

void LiveConfig::note_admission(const std::string& user, Timestamp now) {
  unsaved_ |= controls_.first_admissions.try_emplace(user, now).second;
}

void LiveConfig::note_intrusions(Intrusions intrusions) {
  unsaved_ |= intrusions != controls_.intrusions;
  controls_.intrusions = std::move(intrusions);
}

void LiveConfig::note_maintenance(Timestamp now) {
  const std::vector<Maintenance>& filed = filed_.config.maintenance;
  std::vector<Maintenance> begun = controls_.begun;
  for (Maintenance& window : begun) {
    if (!lists(filed, window)) window.end = std::min(window.end, now);  // It was called off.
  }
  for (const Maintenance& window : filed) {
    if (window.start <= now && !lists(begun, window)) begun.push_back(window);
  }
  std::erase_if(begun, [&](const Maintenance& window) {
    return window.end <= window.start || window.end < now - maintenance_memory;
  });
  while (begun.size() > limits::maintenance_windows / 2) {
    begun.erase(std::ranges::find_if(begun, [&](const auto& each) { return !lists(filed, each); }));
  }
  if (begun == controls_.begun) return;
  controls_.begun = std::move(begun);
  unsaved_ = true;
  renew();
}

}  // namespace spillway

#include "config/limit_keys.hpp"
#include "core/base/byte_sizes.hpp"

namespace spillway {
namespace settings {
namespace {

constexpr std::int64_t jobs_max = 1'000'000;
constexpr std::int64_t amount_max = 1'000'000'000;
constexpr std::int64_t weight_max = 10'000;

Reader amount(SiteLimits& into, const char* resource, std::int64_t most) {
  return [&into, resource, most](const Value& value) {
    into.amounts[resource] = number_of(value, 1, most);
  };
}

Reader memory(SiteLimits& into) {
  return [&into](const Value& value) {
    const std::int64_t mib = value.take(parse_bytes(value.text("512G"))) >> 20;
    if (mib < 1) value.refuse("is less than 1M", "give it a unit, such as \"512G\"");
    into.amounts[resource::memory] = mib;
  };
}

Reader gpus(SiteLimits& into) {
  return [&into](const Value& value) {
    if (!value.node->is_table()) {
      into.amounts[resource::gpus] = number_of(value, 0, amount_max);
      return;
    }
    for (const auto& entry : value.table()) {
      const std::string_view type = entry.first.str();
      value.at(type).take(check_slurm_name(type));
      into.amounts[type == "any" ? resource::gpus : resource::gpus_of(type)] =
          number_of(value.at(type), 0, amount_max);
    }
  };
}

Reader budget(SiteLimits& into, const char* resource) {
  return [&into, resource](const Value& value) {
    const Money most = value.take(parse_money(value.text("500")));
    if (most < Money{}) value.refuse("is negative", "use \"0\" to allow nothing");
    into.amounts[resource] = most.micros;
  };
}

// The table that a key such as "tenants.acme.max_cpus" lies in.
struct LimitTable {
  std::string name;
  SiteLimits* limits = nullptr;
  Keys keys;
};

LimitTable table_of(Config& config, std::string_view key) {
  LimitTable found;
  // A partition's name may hold a dot, so the longest wins.
  const auto consider = [&](std::string name, SiteLimits& site_limits, const Keys& more) {
    if (key.starts_with(name + ".") && name.size() > found.name.size()) {
      found = {std::move(name), &site_limits, limit_keys(site_limits) + more};
    }
  };
  const auto consider_tenant = [&](std::string name, Config::Tenant& tenant) {
    consider(std::move(name), tenant.limits, budget_keys(tenant) + Keys{weight_key(tenant)});
  };
  consider("limits", config.limits.overall, {});
  for (auto& [name, each] : config.partitions) consider("partitions." + name, each.limits, {});
  for (auto& [name, each] : config.groups)
    consider("groups." + name, each.limits, budget_keys(each));
  for (auto& [name, each] : config.tenants) {
    if (key.starts_with("tenants." + name)) consider_tenant("tenants." + name, each);
  }
  if (!config.pool.users.empty()) consider_tenant("pool", config.pool.terms);
  return found;
}

// The value as the file would have it: counts are numbers, and all else is a string.
toml::table as_table(std::string_view key, std::string_view text) {
  const std::size_t dot = key.find('.');
  const std::string_view leaf = key.substr(0, dot);
  const bool is_text = leaf.starts_with("budget") || leaf.ends_with("time") || leaf == "max_memory";
  const auto number = is_text ? std::nullopt : parse_integer(text);
  toml::table inner;
  const std::string_view last = dot == std::string_view::npos ? key : key.substr(dot + 1);
  number ? inner.insert(last, *number) : inner.insert(last, text);
  if (dot == std::string_view::npos) return inner;
  return toml::table{{leaf, std::move(inner)}};
}

Result<void> lift(const LimitTable& limit_table, std::string_view key) {
  SiteLimits& site_limits = *limit_table.limits;
  if (key == "max_walltime") {
    site_limits.walltime.reset();
  } else if (key == "max_queue_time") {
    site_limits.queue_time.reset();
  } else if (key == "max_array_size") {
    site_limits.array_size.reset();
  } else if (key == "weight" || key == "budget_period" ||
             (limit_table.name == "limits" && key == "max_jobs")) {
    return fail(Reason::invalid, fmt::format("{}.{} always has a value", limit_table.name, key),
                "give it one");
  } else {
    const std::string_view wanted = key == "max_gpus.any" ? "max_gpus" : key;
    std::erase_if(site_limits.amounts,
                  [&](const auto& each) { return limit_key(each.first) == wanted; });
  }
  return {};
}

}  // namespace

Keys limit_keys(SiteLimits& into) {
  constexpr Seconds minute{60};  // Slurm's time limits are whole minutes.
  return {{"max_jobs", optional, amount(into, resource::jobs, jobs_max)},
          {"max_tasks", optional, amount(into, resource::tasks, amount_max)},
          {"max_cpus", optional, amount(into, resource::cpus, amount_max)},
          {"max_memory", optional, memory(into)},
          {"max_nodes", optional, amount(into, resource::nodes, amount_max)},
          {"max_gpus", optional, gpus(into)},
          {"max_submits_per_minute", optional, amount(into, resource::submits, jobs_max)},
          {"max_walltime", optional, duration(into.walltime, minute)},
          {"max_queue_time", optional, duration(into.queue_time)},
          {"max_array_size", optional, count(into.array_size, 1, limits::array_tasks)}};
}

Keys budget_keys(Config::Customer& into) {
  return {{"budget", optional, budget(into.limits, resource::budget)},
          {"budget_units", optional, budget(into.limits, resource::budget_units)},
          {"budget_period", optional, choice(into.budget_period)}};
}

Key weight_key(Config::Tenant& into) {
  return {"weight", optional, count(into.weight, 1, weight_max)};
}

}  // namespace settings

Result<void> apply_override(Config& config, std::string_view key, std::string_view value) try {
  using namespace settings;
  LimitTable limit_table = table_of(config, key);
  if (!limit_table.limits) {
    return fail(Reason::not_found, fmt::format("{} is in no table of the settings", in_quotes(key)),
                "write limits.KEY, or partitions.NAME.KEY, groups.NAME.KEY or tenants.NAME.KEY "
                "with a name that the site has");
  }
  const std::string_view leaf = key.substr(limit_table.name.size() + 1);
  const bool lifted = lower_case(value) == "none";
  if (lifted) {
    for (Key& each : limit_table.keys) each.read = [](const Value&) {};
  }
  const toml::table table = as_table(leaf, value);
  const std::string no_file;
  read_keys({&table, limit_table.name, &no_file}, limit_table.keys);
  return lifted ? lift(limit_table, leaf) : Result<void>{};
} catch (const settings::Refusal& refusal) {
  return fail(refusal.error);
}

}  // namespace spillway

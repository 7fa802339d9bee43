#include "config/policy.hpp"

#include <set>

#include "config/billing.hpp"
#include "config/chain.hpp"
#include "config/limit_keys.hpp"

namespace spillway::settings {
namespace {

constexpr std::size_t users_max = 10'000;
constexpr std::size_t hours_max = 16;
constexpr std::int64_t nice_max = 2'000'000'000;

Reader slurm_name(std::string& into, std::string_view example) {
  return [&into, example](const Value& value) {
    into = value.text(example);
    value.take(check_slurm_name(into));
  };
}

Reader names(auto& into, std::size_t most, std::string_view example,
             Result<void> (*check)(std::string_view)) {
  return [&into, most, example, check](const Value& value) {
    std::vector<std::string> all = list_of(value, most, example);
    for (const std::string& name : all) value.take(check(name));
    into = std::move(all);
  };
}

Reader site_limits(Config::Limits& into) {
  return [&into](const Value& value) {
    read_keys(value, limit_keys(into.overall) +
                         Keys{{"unstartable_after", optional, duration(into.unstartable_after)}});
  };
}

Reader gpu_prices(std::map<std::string, Money>& into) {
  return [&into](const Value& value) {
    if (!value.node->is_table()) {
      value.refuse("must give a price for each GPU type",
                   R"(write { a100 = "1.50" }, or { gpu = "1.50" } where Slurm names no type)");
    }
    each(into, price, check_slurm_name)(value);
  };
}

Keys price_keys(Prices& into) {
  return {{"cpu_hour", optional, price(into.cpu_hour)},
          {"memory_gib_hour", optional, price(into.memory_gib_hour)},
          {"gpu_hour", optional, gpu_prices(into.gpu_hour)}};
}

Reader service_units(Prices& into) {
  return [&into](const Value& value) { read_keys(value, price_keys(into = {})); };
}

Reader hours(Hours& into) {
  return [&into](const Value& value) {
    into = value.take(parse_hours(list_of(value, hours_max, "Mon-Fri 18:00-07:00")));
  };
}

Reader partition(Config::Partition& into) {
  return [&into](const Value& value) {
    read_keys(
        value,
        price_keys(into.prices) + limit_keys(into.limits) +
            Keys{{"preemptible", optional, flag(into.preemptible)},
                 {"aliases", optional,
                  names(into.aliases, limits::aliases, "normal", check_slurm_name)},
                 {"default_walltime", optional, duration(into.default_walltime, Seconds{60})},
                 {"tenants", optional, names(into.tenants, users_max, "acme", check_party_name)},
                 {"hours", optional, hours(into.hours)},
                 {"max_local_pending", optional, count(into.max_local_pending, 0, limits::tasks)},
                 {"local_jobs", optional, choice(into.local_jobs)},
                 {"grace", optional, duration(into.grace)},
                 {"service_units", optional, service_units(into.service_units)}});
    into.lacks_cpu_price = !value.table().contains("cpu_hour");
    if (into.limits.walltime && into.default_walltime > into.limits.walltime) {
      value.at("default_walltime").refuse("is longer than max_walltime", "shorten it");
    }
  };
}

Reader partitions(std::map<std::string, Config::Partition>& into) {
  return [&into](const Value& value) {
    if (value.table().empty() || value.table().size() > limits::partitions) {
      value.refuse(fmt::format("must list from 1 to {} partitions", limits::partitions),
                   "give each one that you offer a table, such as [partitions.batch]");
    }
    each(into, partition, check_slurm_name)(value);
  };
}

// What a pool's tenants share with those that the file names.
Keys terms_keys(Config::Tenant& into) {
  return limit_keys(into.limits) + budget_keys(into) +
         Keys{weight_key(into),
              {"group", optional, party_name(into.group)},
              {"reservation", optional, slurm_name(into.reservation, "market")},
              {"home_quota", optional, size(into.home_quota)},
              {"scratch_quota", optional, size(into.scratch_quota)}};
}

Reader tenant(Config::Tenant& into) {
  return [&into](const Value& value) {
    read_keys(value, Keys{{"key", optional, path(into.key)},
                          {"addresses", optional, chain_addresses(into.addresses)},
                          {"user", required, unix_user(into.user)},
                          {"account", optional, text(into.account, "acme")},
                          {"allow_own_jobs", optional, flag(into.allow_own_jobs)},
                          {"order", optional, prose(into.billing.order, limits::label_bytes)}} +
                         legal_keys(into.billing) + terms_keys(into));
  };
}

Result<void> check_pool_user(std::string_view user) {
  if (user == "root") return fail(Reason::invalid, "it holds root", "name unprivileged Unix users");
  return check_slurm_name(user);
}

Reader pool(Config::Pool& into) {
  return [&into](const Value& value) {
    read_keys(value, Keys{{"users", required,
                           names(into.users, users_max, "market001", check_pool_user)}} +
                         terms_keys(into.terms));
  };
}

Reader group(Config::Group& into) {
  return [&into](const Value& value) {
    read_keys(value, limit_keys(into.limits) + budget_keys(into) +
                         Keys{{"borrowing", optional, flag(into.borrowing)}});
  };
}

Reader priority_class(Config::Class& into) {
  return [&into](const Value& value) {
    read_keys(value, {{"qos", optional, slurm_name(into.qos, "high")},
                      {"nice", optional, count(into.nice, -nice_max, nice_max)},
                      {"price_factor", optional, price(into.price_factor)},
                      {"preemptible", optional, flag(into.preemptible)},
                      {"aliases", optional,
                       names(into.aliases, limits::aliases, "high-priority", check_slurm_name)},
                      {"default", optional, flag(into.is_default)}});
    if (into.price_factor > factor_max) {
      value.at("price_factor").refuse("is too high", "use at most " + to_string(factor_max));
    }
  };
}

void check_classes(const Config& config, const Value& classes) {
  const auto defaults = std::ranges::count_if(
      config.classes, [](const auto& each) { return each.second.is_default; });
  if (defaults > 1) classes.refuse("has several defaults", "keep default = true in one");
  if (config.classes.size() > limits::priority_classes) {
    classes.refuse("are too many", fmt::format("keep at most {}", limits::priority_classes));
  }
  for (const auto& [name, each] : config.classes) {
    for (const auto& entry : config.partitions) {
      classes.at(name).take(check_prices(scaled(entry.second.prices, each.price_factor)));
    }
  }
}

void check_group(const Config& config, const Config::Tenant& tenant, const Value& table) {
  if (tenant.group.empty() || config.groups.contains(tenant.group)) return;
  table.at("group").refuse("names no group",
                           fmt::format("add the table [groups.{}]", tenant.group));
}

void check_pool(const Config& config, const Value& pool) {
  check_group(config, config.pool.terms, pool);
  std::set<std::string> taken;
  for (const auto& entry : config.tenants) taken.insert(entry.second.user);
  for (const std::string& user : config.pool.users) {
    if (taken.insert(user).second) continue;
    pool.at("users").refuse(fmt::format("holds {}, which is already in use", in_quotes(user)),
                            "list each user once, and none that a tenant has");
  }
}

}  // namespace

Keys policy_tables(Config& config) {
  return {{"limits", optional, site_limits(config.limits)},
          {"partitions", required, partitions(config.partitions)},
          {"classes", optional, each(config.classes, priority_class, check_party_name)},
          {"groups", optional, each(config.groups, group, check_party_name)},
          {"pool", optional, pool(config.pool)},
          {"billing", optional, billing(config)},
          {"tenants", optional, each(config.tenants, tenant, check_party_name)}};
}

void check_policy(const Config& config, const Value& root) {
  if (!config.classes.empty()) check_classes(config, root.at("classes"));
  if (!config.pool.users.empty()) check_pool(config, root.at("pool"));
  for (const auto& [name, tenant] : config.tenants)
    check_group(config, tenant, root.at("tenants").at(name));
  for (const auto& [name, partition] : config.partitions) {
    if (partition.preemptible != false || config.policy_of(name) != LocalJobsPolicy::yield)
      continue;
    root.at("partitions")
        .at(name)
        .at("preemptible")
        .refuse("is false, but the partition's jobs yield to local ones",
                R"(take it out, or give the partition local_jobs = "first")");
  }
  // A pool's tenants are not in the file.
  if (!config.pool.users.empty()) return;
  for (const auto& [name, partition] : config.partitions) {
    for (const std::string& tenant : partition.tenants.value_or(std::vector<std::string>{})) {
      if (config.tenants.contains(tenant)) continue;
      root.at("partitions")
          .at(name)
          .at("tenants")
          .refuse(fmt::format("holds {}, which is no tenant", in_quotes(tenant)),
                  fmt::format("add the table [tenants.{}], or take it off the list", tenant));
    }
  }
}

}  // namespace spillway::settings

#include "daemon/admission/rules.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace spillway {
namespace {

template <class T>
const T* entry(const std::map<std::string, T>& table, const std::string& name) {
  const auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

std::string owner_of(const Scope& scope) {
  switch (scope.level) {
    case Level::tenant:
      return "tenant " + scope.name;
    case Level::group:
      return "group " + scope.name;
    case Level::partition:
      return fmt::format("partition '{}'", scope.name);
    case Level::site:
      break;
  }
  return "the site";
}

bool may_borrow(const Config& config, const Config::Tenant& tenant, const std::string& name) {
  const Config::Group* group = entry(config.groups, tenant.group);
  return group && group->borrowing && resource::is_held(name) &&
         group->limits.amounts.contains(name);
}

SiteLimits hard_limits(const Config& config, const Config::Tenant& tenant) {
  SiteLimits hard = tenant.limits;
  std::erase_if(hard.amounts,
                [&](const auto& limit) { return may_borrow(config, tenant, limit.first); });
  return hard;
}

Result<void> check_access(const Config& config, const std::string& tenant,
                          const std::string& partition, const Need& need) {
  const Config::Partition* offered = entry(config.partitions, partition);
  const char* fix = "choose from what 'spillway offers' shows";
  if (!offered)
    return fail(Reason::not_offered,
                fmt::format("the site no longer offers partition '{}'", partition), fix);
  if (offered->tenants && std::ranges::count(*offered->tenants, tenant) == 0) {
    return fail(Reason::forbidden,
                fmt::format("partition '{}' is not open to tenant {}", partition, tenant), fix);
  }
  if (!need.priority_class.empty() && !config.classes.contains(need.priority_class)) {
    return fail(Reason::not_offered,
                fmt::format("the site no longer offers priority class '{}'", need.priority_class),
                fix);
  }
  return {};
}

Result<void> check_head(const Amounts& taken, const std::vector<Limit>& limits) {
  for (const Limit& half : limits_on_heads(limits)) {
    const std::int64_t asked = amount_of(taken, half.gauge.resource);
    if (asked <= half.most) continue;
    const std::string name = half.gauge.resource.substr(heads_prefix.size());
    return fail(
        Reason::too_large,
        fmt::format(
            "the head could take {}, and heads get only half of the limit of {}, which is {}",
            in_words(name, asked), owner_of(half.gauge.scope), in_words(name, half.most)),
        "ask for less, since the workflow's jobs need the rest, or ask the site's operator for "
        "more");
  }
  return {};
}

}  // namespace

std::string table_of(const Scope& scope) {
  constexpr auto tables = words("tenants.", "groups.", "partitions.", "limits");
  return fmt::format("{}{}", tables.at(static_cast<std::size_t>(scope.level)), scope.name);
}

Scopes all_scopes(const Config& config) {
  Scopes scopes{{{}, &config.limits.overall}};
  const auto add = [&](Level level, const auto& table) {
    for (const auto& [name, each] : table) scopes.emplace_back(Scope{level, name}, &each.limits);
  };
  add(Level::partition, config.partitions);
  add(Level::group, config.groups);
  add(Level::tenant, config.tenants);
  return scopes;
}

Scopes scopes_of(const Config& config, const std::string& tenant, const std::string& partition) {
  Scopes scopes;
  const auto add = [&](Level level, const auto& table, const std::string& name) {
    if (const auto* found = entry(table, name))
      scopes.emplace_back(Scope{level, name}, &found->limits);
  };
  add(Level::tenant, config.tenants, tenant);
  if (const auto* own = entry(config.tenants, tenant)) add(Level::group, config.groups, own->group);
  add(Level::partition, config.partitions, partition);
  scopes.emplace_back(Scope{}, &config.limits.overall);
  return scopes;
}

std::vector<Limit> limits_on(const Config& config, const std::string& tenant,
                             const std::string& partition) {
  std::vector<Limit> limits;
  for (const auto& [scope, set] : scopes_of(config, tenant, partition)) {
    for (const auto& [name, most] : set->amounts) {
      const bool soft =
          scope.level == Level::tenant && may_borrow(config, config.tenants.at(tenant), name);
      limits.push_back({{scope, name}, most, soft});
    }
  }
  return limits;
}

SiteLimits own_limits(const Config& config, const Config::Tenant& tenant) {
  SiteLimits own = hard_limits(config, tenant);
  if (const Config::Group* group = entry(config.groups, tenant.group))
    own = tighter(std::move(own), group->limits);
  std::erase_if(own.amounts, [](const auto& limit) { return !resource::is_held(limit.first); });
  return own;
}

Amounts with_heads_part(Amounts amounts) {
  for (const auto& [name, amount] : Amounts{amounts})
    amounts[std::string{heads_prefix} + name] = amount;
  return amounts;
}

std::vector<Limit> limits_on_heads(const std::vector<Limit>& limits) {
  std::vector<Limit> halves;
  for (const Limit& limit : limits) {
    if (!limit.soft && limit.gauge.resource != resource::submits)
      halves.push_back({of_heads(limit.gauge), limit.most / 2});
  }
  return halves;
}

Explanation reached(const Limit& limit) {
  const auto& [scope, name] = limit.gauge;
  if (is_of_heads(limit.gauge)) {
    return {ReasonCode::workflow_heads,
            fmt::format("{} has room for no more workflows: their heads may hold {}, and their "
                        "jobs need the rest",
                        owner_of(scope), in_words(name.substr(heads_prefix.size()), limit.most))};
  }
  if (resource::is_budget(name)) {
    return {
        ReasonCode::budget_reached,
        fmt::format("what is left of {}'s budget of {} at the site does not cover a full run of it",
                    owner_of(scope), in_words(name, limit.most))};
  }
  return {ReasonCode::limit_reached, fmt::format("{} has reached its limit of {}", owner_of(scope),
                                                 in_words(name, limit.most))};
}

Money units_of(const Config& config, const std::string& partition, const Quantities& quantities) {
  const Config::Partition* offered = entry(config.partitions, partition);
  return cost_of(quantities, offered ? offered->service_units : Config::Partition{}.service_units);
}

Amounts taken_on_admission(const Config& config, const std::string& partition, const Need& need) {
  Amounts amounts = held_by(need.largest, need.gpu_types);
  amounts[resource::jobs] = amounts[resource::submits] = 1;
  amounts[resource::budget] = need.ceiling.micros;
  const auto units_as = [&](const Allocation& allocation) {
    return units_of(config, partition,
                    held_for(allocation, need.minutes * 60 * need.paid_runs.value_or(need.tasks)));
  };
  Money units = units_as(need.largest);
  for (const std::string& type : need.gpu_types) {
    Allocation retyped = need.largest;
    retyped.gpus = {{type, gpu_count(need.largest)}};
    units = std::max(units, units_as(retyped));
  }
  amounts[resource::budget_units] = units.micros;
  return need.track == Track::head ? with_heads_part(std::move(amounts)) : amounts;
}

Result<void> check_limits(const Config& config, const std::string& tenant,
                          const std::string& partition, const Need& need) {
  if (auto allowed = check_access(config, tenant, partition, need); !allowed) return allowed;
  const Seconds walltime{need.minutes * 60};
  if (const Hours& hours = config.partitions.at(partition).hours;
      walltime > hours.longest_job.value_or(walltime)) {
    return check_within({.walltime = hours.longest_job},
                        owner_of({Level::partition, partition}) + ", by its hours,",
                        {.walltime = walltime});
  }
  const Amounts taken = taken_on_admission(config, partition, need);
  const JobSize size{taken, walltime, need.tasks, need.gpu_types.size() > 1};
  for (const auto& [scope, set] : scopes_of(config, tenant, partition)) {
    auto fits = check_within(
        scope.level == Level::tenant ? hard_limits(config, config.tenants.at(tenant)) : *set,
        owner_of(scope), size);
    if (!fits) return fits;
  }
  return need.track == Track::head ? check_head(taken, limits_on(config, tenant, partition))
                                   : Result<void>{};
}

Explanation explain_misfit(const Error& error) {
  return {error.reason == Reason::too_large ? ReasonCode::exceeds_limit : ReasonCode::not_offered,
          to_string(error)};
}

std::optional<Seconds> queue_time_of(const Config& config, const JobRow& row) {
  std::optional<Seconds> least;
  for (const auto& [scope, set] : scopes_of(config, row.tenant, row.partition)) {
    if (set->queue_time) least = std::min(*set->queue_time, least.value_or(Seconds::max()));
  }
  return least;
}

Config::Class class_named(const Config& config, const std::string& name) {
  const Config::Class* found = entry(config.classes, name);
  return found ? *found : Config::Class{};
}

std::int64_t rank_of_class(const Config& config, const std::string& name) {
  const auto order = [](const Config::Class& each) {
    return std::pair{each.nice, -each.price_factor};
  };
  const auto own = order(class_named(config, name));
  // Jobs without a class have a place too.
  return (order({}) < own ? 1 : 0) + std::ranges::count_if(config.classes, [&](const auto& each) {
           return order(each.second) < own;
         });
}

std::int64_t weight_of(const Config& config, const std::string& tenant) {
  const Config::Tenant* own = entry(config.tenants, tenant);
  return own ? own->weight : 1;
}

}  // namespace spillway

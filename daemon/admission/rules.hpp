// Which of the operator's limits bear on a job, and what the job counts against them.
#pragma once

#include <compare>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "daemon/journal/journal.hpp"

namespace spillway {

// From the inside out.
enum class Level { tenant, group, partition, site };

struct Scope {
  Level level = Level::site;
  std::string name;
  auto operator<=>(const Scope&) const = default;
};

// The config's table, such as "tenants.acme".
std::string table_of(const Scope& scope);

// Every scope of the site, or those that a tenant's job in a partition lies in.
using Scopes = std::vector<std::pair<Scope, const SiteLimits*>>;
Scopes all_scopes(const Config& config);
Scopes scopes_of(const Config& config, const std::string& tenant, const std::string& partition);

struct Gauge {
  Scope scope;
  std::string resource;
  auto operator<=>(const Gauge&) const = default;
};

struct Limit {
  Gauge gauge;
  std::int64_t most = 0;
  bool soft = false;  // The tenant may borrow beyond it from its group.
};
std::vector<Limit> limits_on(const Config& config, const std::string& tenant,
                             const std::string& partition);

// Those of a tenant and its group that no single job can pass. Budgets are left out.
SiteLimits own_limits(const Config& config, const Config::Tenant& tenant);

// The part of a resource that workflows' heads hold.
inline constexpr std::string_view heads_prefix = "heads.";
inline bool is_of_heads(const Gauge& gauge) { return gauge.resource.starts_with(heads_prefix); }
inline Gauge of_heads(const Gauge& gauge) {
  return {gauge.scope, std::string{heads_prefix} + gauge.resource};
}
Amounts with_heads_part(Amounts amounts);

// Heads may hold half of each limit, which leaves their children the rest.
std::vector<Limit> limits_on_heads(const std::vector<Limit>& limits);

// For the tenant: "the site has reached its limit of 4 CPUs".
Explanation reached(const Limit& limit);

// What a job takes as it enters Slurm: one task's holdings, a submit, and all that it could cost.
Amounts taken_on_admission(const Config& config, const std::string& partition, const Need& need);

Money units_of(const Config& config, const std::string& partition, const Quantities& quantities);

// Fails for a job that the settings would keep out even of an empty site.
Result<void> check_limits(const Config& config, const std::string& tenant,
                          const std::string& partition, const Need& need);

Explanation explain_misfit(const Error& error);  // Of the check above.

std::optional<Seconds> queue_time_of(const Config& config, const JobRow& row);
// A job with no class, or with one that has gone, has the plain terms.
Config::Class class_named(const Config& config, const std::string& name);
// How many classes go before it: those with a lower nice value, or the same and a higher price.
std::int64_t rank_of_class(const Config& config, const std::string& name);

std::int64_t weight_of(const Config& config, const std::string& tenant);

}  // namespace spillway

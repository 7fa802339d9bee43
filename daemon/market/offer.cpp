#include "daemon/market/offer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "daemon/admission/rules.hpp"

namespace spillway {
namespace {

// A ceiling needs a limit, where Slurm and the operator set none.
constexpr std::int64_t fallback_max_minutes = std::int64_t{7} * 24 * 60;
constexpr std::int64_t fallback_default_minutes = 60;

constexpr Seconds minute{60};

std::vector<std::string> marks_of(const Site& site,
                                  const std::optional<std::vector<std::string>>& only) {
  std::vector<std::string> marks;
  for (const auto& [name, key] : site.tenant_keys) {
    if (!site.removed.contains(name) && (!only || std::ranges::count(*only, name) > 0))
      marks.push_back(tenant_mark(site.config.site.name, key));
  }
  std::ranges::sort(marks);
  return marks;
}

std::vector<TenantLimits> tenant_limits_of(const Site& site) {
  const Config& config = site.config;
  std::map<std::string, TenantLimits> alike;
  for (const auto& [name, key] : site.tenant_keys) {
    const auto tenant = config.tenants.find(name);
    if (tenant == config.tenants.end()) continue;
    const SiteLimits own = own_limits(config, tenant->second);
    if (own == SiteLimits{}) continue;
    TenantLimits& listed = alike[to_json(own)];
    listed.limits = own;
    listed.tenants.push_back(tenant_mark(config.site.name, key));
  }
  std::vector<TenantLimits> all;
  for (auto& [text, listed] : alike) {
    std::ranges::sort(listed.tenants);
    all.push_back(std::move(listed));
  }
  if (!config.pool.users.empty()) all.push_back({{}, own_limits(config, config.pool.terms)});
  return all;
}

bool is_preemptible(const Cluster& cluster, const std::string& qos) {
  return std::ranges::count(cluster.preemptible_qos, lower_case(qos)) > 0;
}

// What has no price is not on offer. Where every job gets whole nodes, nor are its nodes.
void leave_out_unpriced_gpus(Partition& partition) {
  const auto is_unpriced = [&](const auto& gpus) {
    return !partition.prices.gpu_hour.contains(gpus.first);
  };
  if (partition.whole_nodes) {
    std::erase_if(partition.shapes, [&](const NodeShape& shape) {
      return std::ranges::any_of(shape.gpus, is_unpriced);
    });
  }
  for (NodeShape& shape : partition.shapes) std::erase_if(shape.gpus, is_unpriced);
  std::erase_if(partition.free.gpus, is_unpriced);
}

// Empty if it can be offered.
std::string why_withheld(const Partition& partition, const Config::Partition& wanted,
                         const Cluster& cluster) {
  if (cluster.unusable.contains(partition.name)) return cluster.unusable.at(partition.name);
  if (wanted.lacks_cpu_price) return "it has no cpu_hour; set one, where \"0\" gives its CPUs away";
  if (partition.shapes.empty())
    return "its jobs get whole nodes, whose GPUs have no price; add them to its gpu_hour";
  return {};
}

}  // namespace

void add_access(Offering& offering, const LiveConfig& live_config, const Closures& closures) {
  const Site& site = live_config.site();
  offering.tenants = marks_of(site, std::nullopt);
  offering.open_to_all = live_config.vacancy_for({}).has_value();
  offering.tenant_limits = tenant_limits_of(site);
  offering.draining = live_config.controls().draining;
  for (Partition& partition : offering.partitions) {
    partition.closed = closures.of_partition(partition.name).text;
    if (partition.closed.empty()) partition.closed = closures.for_local_jobs(partition.name).text;
    const auto& allowed = site.config.partitions.at(partition.name).tenants;
    if (allowed) partition.tenants = marks_of(site, allowed);
  }
}

Offering make_offering(const Config& config, const Cluster& cluster,
                       std::vector<std::string>& problems) {
  const Config::Storage& storage = config.storage;
  Offering offering{.site = config.site.name,
                    .max_array_size = cluster.max_array_size,
                    .description = config.site.description,

                    .storage = {storage.home_quota, storage.scratch_quota, storage.retention},
                    .limits = config.limits.overall,
                    .maintenance = config.maintenance,
                    .containers = terms_of(config.containers)};
  for (const auto& [name, each] : config.classes) {
    offering.classes.push_back({name, each.is_default, each.price_factor,
                                each.preemptible.value_or(is_preemptible(cluster, each.qos)),
                                each.aliases});
  }
  const bool has_classless_jobs =
      std::ranges::none_of(offering.classes, &PriorityClass::is_default);
  for (const auto& [name, wanted] : config.partitions) {
    const auto found = std::ranges::find(cluster.partitions, name, &Partition::name);
    if (found == cluster.partitions.end()) {
      problems.push_back(
          fmt::format("partition '{}' is not offered, since Slurm has no nodes in it; check its "
                      "name in the config",
                      name));
      continue;
    }
    Partition partition = *found;
    partition.prices = wanted.prices;
    leave_out_unpriced_gpus(partition);
    if (const std::string why = why_withheld(partition, wanted, cluster); !why.empty()) {
      problems.push_back(fmt::format("partition '{}' is not offered, since {}", name, why));
      continue;
    }
    partition.preemptible = wanted.preemptible.value_or(
        partition.preemptible || (has_classless_jobs && is_preemptible(cluster, "")));
    if (config.policy_of(name) == LocalJobsPolicy::yield) {
      partition.preemptible = true;
      partition.grace = config.grace_of(name);
    }
    partition.aliases = wanted.aliases;
    partition.limits = wanted.limits;
    partition.limits.walltime.reset();
    if (!wanted.hours.text.empty())
      partition.hours = fmt::format("{} ({})", wanted.hours.text, config.site.time_zone);

    const std::int64_t slurms = partition.max_minutes > 0 ? partition.max_minutes : limits::minutes;
    const auto& sites = config.limits.overall.walltime;
    const auto& own = wanted.limits.walltime;
    std::int64_t longest =
        (sites && own ? std::min(sites, own) : std::max(sites, own)).value_or(Seconds{}) / minute;
    if (longest == 0) longest = partition.max_minutes > 0 ? slurms : fallback_max_minutes;
    partition.max_minutes = std::min({longest, slurms, limits::minutes});
    if (wanted.hours.longest_job)
      partition.max_minutes = std::min(partition.max_minutes, *wanted.hours.longest_job / minute);

    std::int64_t usual =
        (wanted.default_walltime.value_or(Seconds{}) + minute - Seconds{1}) / minute;
    if (usual == 0) usual = partition.default_minutes;
    partition.default_minutes =
        std::min(usual > 0 ? usual : fallback_default_minutes, partition.max_minutes);
    offering.partitions.push_back(std::move(partition));
    if (const auto sane = check_offering(offering); !sane) {
      problems.push_back(sane.error().cause + ", so it is not offered");
      offering.partitions.pop_back();
    }
  }
  return offering;
}

}  // namespace spillway

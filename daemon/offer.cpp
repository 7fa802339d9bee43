#include "daemon/offer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/admission/closures.hpp"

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
    if (!only || std::ranges::count(*only, name) > 0)
      marks.push_back(tenant_mark(site.config.site.name, key));
  }
  std::ranges::sort(marks);
  return marks;
}

}  // namespace

void add_access(Offering& offering, const Context& context) {
  const Site& site = context.site;
  offering.tenants = marks_of(site, std::nullopt);
  offering.open_to_all = context.regime.vacancy_for({}).has_value();
  offering.draining = context.regime.controls().draining;
  for (Partition& partition : offering.partitions) {
    partition.closed = partition_closure(context, partition.name);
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
                    .limits = config.limits.bounds,
                    .maintenance = config.maintenance,
                    .containers = terms_of(config.containers)};
  for (const auto& [name, each] : config.classes) {
    offering.classes.push_back(
        {name, each.is_default, each.price_factor, each.preemptible, each.aliases});
  }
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
    partition.preemptible = wanted.preemptible;
    partition.aliases = wanted.aliases;
    partition.limits = wanted.bounds;
    partition.limits.walltime.reset();
    if (!wanted.hours.text.empty())
      partition.hours = fmt::format("{} ({})", wanted.hours.text, config.site.time_zone);

    const std::int64_t slurms = partition.max_minutes > 0 ? partition.max_minutes : limits::minutes;
    const auto& sites = config.limits.bounds.walltime;
    const auto& own = wanted.bounds.walltime;
    std::int64_t longest =
        (sites && own ? std::min(sites, own) : std::max(sites, own)).value_or(Seconds{}) / minute;
    if (longest == 0) longest = partition.max_minutes > 0 ? slurms : fallback_max_minutes;
    partition.max_minutes = std::min({longest, slurms, limits::minutes});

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

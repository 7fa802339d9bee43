#include "core/pricing/offering.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

bool within(std::int64_t value, std::int64_t least, std::int64_t most) {
  return value >= least && value <= most;
}

bool is_label(std::string_view text) {
  return !text.empty() && text.size() <= limits::label_bytes && printable(text) == text;
}

bool is_sane(const NodeShape& shape) {
  const auto sane_gpu = [](const auto& entry) {
    return is_label(entry.first) && within(entry.second, 1, limits::per_node);
  };
  return within(shape.count, 1, limits::nodes) && within(shape.cpus, 1, limits::per_node) &&
         within(shape.core_cpus, 1, shape.cpus) &&
         within(shape.memory_mib, 1, limits::memory_mib) &&
         shape.gpus.size() <= limits::node_shapes && std::ranges::all_of(shape.gpus, sane_gpu) &&
         std::ranges::all_of(shape.features, is_label);
}

std::string_view fault_of(const Partition& partition) {
  if (!is_label(partition.name)) return "name";
  if (partition.aliases.size() > limits::aliases ||
      !std::ranges::all_of(partition.aliases, is_label)) {
    return "list of aliases";
  }
  if (!check_prices(partition.prices)) return "price";
  if (std::max(partition.hours.size(), partition.closed.size()) > limits::reason_bytes)
    return "list of hours";
  if (!within(partition.grace.count(), 0, limits::minutes * 60) ||
      !within(partition.recent_runs, 0, INT32_MAX) ||
      !within(partition.preempted_runs, 0, partition.recent_runs))
    return "grace time or count of runs";
  if (!within(partition.crowding.wait.count(), 0, limits::minutes * 60)) return "wait";
  if (!within(partition.max_nodes, 1, limits::nodes)) return "node limit";
  if (!within(partition.max_minutes, 1, limits::minutes) ||
      !within(partition.default_minutes, 1, partition.max_minutes)) {
    return "time limit";
  }
  if (!within(partition.default_cpus_per_gpu, 0, limits::per_node)) return "CPU default";
  if (!within(partition.default_memory.mib, 0, limits::memory_mib) ||
      !within(partition.default_memory_per_gpu_mib, 0, limits::memory_mib) ||
      !is_one_of(partition.default_memory.per, Per::node, Per::cpu) ||
      !within(partition.max_memory_per_cpu_mib, 0, limits::memory_mib)) {
    return "memory limit";
  }
  if (partition.shapes.empty() || partition.shapes.size() > limits::node_shapes ||
      !std::ranges::all_of(partition.shapes, is_sane)) {
    return "list of nodes";
  }
  return {};
}

Result<void> check_classes(const Offering& offering) {
  if (offering.classes.size() > limits::priority_classes) {
    return fail(Reason::invalid, "the offering has too many priority classes",
                fmt::format("offer at most {}", limits::priority_classes));
  }
  for (const PriorityClass& each : offering.classes) {
    const auto can_price = [&](const Partition& partition) {
      return check_prices(scaled(partition.prices, each.price_factor)).has_value();
    };
    if (!is_label(each.name) || find_class(offering, each.name) != &each ||
        each.aliases.size() > limits::aliases ||
        !within(each.price_factor.micros, 0, factor_max.micros) ||
        !std::ranges::all_of(offering.partitions, can_price)) {
      return fail(Reason::invalid,
                  fmt::format("priority class {} has an impossible name or price factor",
                              in_quotes(each.name)));
    }
  }
  return {};
}

Result<void> check_maintenance(const std::vector<Maintenance>& windows) {
  const auto is_sound = [](const Maintenance& each) {
    return each.start < each.end && each.reason.size() <= limits::label_bytes;
  };
  if (windows.size() <= limits::maintenance_windows && std::ranges::all_of(windows, is_sound))
    return {};
  return fail(
      Reason::invalid, "the offering has an impossible list of maintenance windows",
      fmt::format("list at most {}, each ending after its start", limits::maintenance_windows));
}

Result<void> check_containers(const ContainerTerms& terms) {
  const std::size_t allowed = terms.allowed ? terms.allowed->size() : 0;
  if (std::max({allowed, terms.local.size(), terms.gpu_types.size()}) <= limits::listed_images)
    return {};
  return fail(Reason::too_large, "the offering lists too many images or GPU types",
              fmt::format("keep each list within {}", limits::listed_images));
}

}  // namespace

Result<void> check_offering(const Offering& offering) {
  if (offering.partitions.size() > limits::partitions || offering.max_array_size < 0) {
    return fail(Reason::invalid, "the offering has too many partitions or a negative array size",
                fmt::format("offer at most {} partitions", limits::partitions));
  }
  if (offering.description.size() > limits::description_bytes) {
    return fail(Reason::too_large, "the site's description is too long",
                fmt::format("keep it within {} bytes", limits::description_bytes));
  }
  if (offering.features.size() > limits::features ||
      offering.trouble.size() > limits::reason_bytes ||
      offering.version.size() > limits::label_bytes ||
      !std::ranges::all_of(offering.features, is_label)) {
    return fail(Reason::too_large, "the offering's version, features or trouble are too long");
  }
  for (const Partition& partition : offering.partitions) {
    const bool repeated = find_partition(offering, partition.name) != &partition;
    if (const auto fault = repeated ? "name" : fault_of(partition); !fault.empty()) {
      return fail(Reason::invalid, fmt::format("partition {} has an impossible {}",
                                               in_quotes(partition.name), fault));
    }
  }
  if (auto sound = check_classes(offering); !sound) return sound;
  if (auto sound = check_maintenance(offering.maintenance); !sound) return sound;
  return offering.containers ? check_containers(*offering.containers) : Result<void>{};
}

std::string tenant_mark(std::string_view site, const PublicKey& key) {
  return sha256_hex(fmt::format("{} {}", site, key.text())).substr(0, 16);
}

static bool lists(const std::vector<std::string>& marks, std::string_view site,
                  std::span<const PublicKey> tenant) {
  return std::ranges::any_of(tenant, [&](const PublicKey& key) {
    return std::ranges::count(marks, tenant_mark(site, key)) > 0;
  });
}

bool serves(const Offering& offering, std::span<const PublicKey> tenant) {
  return offering.open_to_all || lists(offering.tenants, offering.site, tenant);
}

Offering offered_to(Offering offering, std::span<const PublicKey> tenant) {
  std::erase_if(offering.partitions, [&](const Partition& partition) {
    return partition.tenants && !lists(*partition.tenants, offering.site, tenant);
  });
  const bool is_listed = lists(offering.tenants, offering.site, tenant);
  for (const TenantLimits& own : std::exchange(offering.tenant_limits, {})) {
    if (own.tenants.empty() ? !is_listed : lists(own.tenants, offering.site, tenant))
      offering.limits = tighter(std::move(offering.limits), own.limits);
  }
  if (const auto longest = offering.limits.walltime; longest >= std::chrono::minutes{1}) {
    for (Partition& partition : offering.partitions) {
      partition.max_minutes = std::min(partition.max_minutes, longest->count() / 60);
      partition.default_minutes = std::min(partition.default_minutes, partition.max_minutes);
    }
  }
  return offering;
}

Offering terms_of(Offering offering) {
  offering.tenants.clear();
  offering.open_to_all = offering.draining = offering.interactive = false;
  offering.limits = {};
  offering.tenant_limits.clear();
  offering.maintenance.clear();
  offering.version = offering.trouble = "";
  for (Partition& partition : offering.partitions) {
    partition.free = {};
    partition.crowding = {};
    partition.limits = {};
    partition.recent_runs = partition.preempted_runs = 0;
    partition.hours = partition.closed = "";
    partition.tenants.reset();
  }
  return offering;
}

const PriorityClass* find_class(const Offering& offering, std::string_view name) {
  const auto found = std::ranges::find(offering.classes, name, &PriorityClass::name);
  return found == offering.classes.end() ? nullptr : &*found;
}

const Partition* find_partition(const Offering& offering, std::string_view name) {
  const auto found = std::ranges::find(offering.partitions, name, &Partition::name);
  return found == offering.partitions.end() ? nullptr : &*found;
}

std::vector<std::string> possible_gpu_types(const Resources& asked, const Partition& partition) {
  const auto gpus = spelled_out(asked).value().gpus;
  if (gpus && !gpus->type.empty() && !asked.exclusive) return {gpus->type};
  std::set<std::string> types;
  for (const NodeShape& shape : partition.shapes) {
    for (const auto& [type, count] : shape.gpus) types.insert(type);
  }
  return {types.begin(), types.end()};
}

std::string to_string(const NodeShape& shape) {
  std::string extras;
  for (const auto& [type, count] : shape.gpus) extras += fmt::format(", {} {}", count, type);
  for (const std::string& feature : shape.features) extras += ", " + feature;
  return fmt::format("{} x ({} CPUs, {} MiB{})", shape.count, shape.cpus, shape.memory_mib, extras);
}

void describe(Json& json, NodeShape& shape) {
  json.field("count", shape.count);
  json.field("cpus", shape.cpus);
  json.field("core_cpus", shape.core_cpus);
  json.field("memory_mib", shape.memory_mib);
  json.field("gpus", shape.gpus);
  json.field("features", shape.features);
}

void describe(Json& json, Crowding& crowding) {
  json.object();
  json.sparse("room", crowding.room);
  json.sparse("wait_seconds", crowding.wait);
}

void describe(Json& json, TenantLimits& own) {
  json.field("tenants", own.tenants);
  json.field("limits", own.limits);
}

void describe(Json& json, Partition& partition) {
  json.field("name", partition.name);
  json.field("default", partition.is_default);
  json.field("prices", partition.prices);
  json.field("max_nodes", partition.max_nodes);
  json.field("max_minutes", partition.max_minutes);
  json.field("default_minutes", partition.default_minutes);
  json.field("default_memory", partition.default_memory);
  json.sparse("default_cpus_per_gpu", partition.default_cpus_per_gpu);
  json.sparse("default_memory_per_gpu_mib", partition.default_memory_per_gpu_mib);
  json.sparse("max_memory_per_cpu_mib", partition.max_memory_per_cpu_mib);
  json.sparse("whole_nodes", partition.whole_nodes);
  json.sparse("core_per_task", partition.core_per_task);
  json.sparse("preemptible", partition.preemptible);
  json.sparse("grace_seconds", partition.grace);
  json.sparse("recent_runs", partition.recent_runs);
  json.sparse("preempted_runs", partition.preempted_runs);
  json.field("shapes", partition.shapes);
  json.sparse("aliases", partition.aliases);
  json.sparse("free", partition.free);
  json.sparse("crowding", partition.crowding);
  json.sparse("limits", partition.limits);
  json.sparse("hours", partition.hours);
  json.sparse("closed", partition.closed);
  json.sparse("tenants", partition.tenants);
}

void describe(Json& json, PriorityClass& priority) {
  json.field("name", priority.name);
  json.sparse("default", priority.is_default);
  json.field("price_factor", priority.price_factor);
  json.sparse("preemptible", priority.preemptible);
  json.sparse("aliases", priority.aliases);
}

void describe(Json& json, Storage& storage) {
  json.field("home_bytes", storage.home_bytes);
  json.field("scratch_bytes", storage.scratch_bytes);
  json.field("retention_seconds", storage.retention);
}

void describe(Json& json, Offering& offering) {
  json.version(1);
  json.field("site", offering.site);
  json.field("currency", offering.currency);
  json.field("max_array_size", offering.max_array_size);
  json.field("partitions", offering.partitions);
  json.sparse("description", offering.description);

  json.sparse("storage", offering.storage);
  json.sparse("tenants", offering.tenants);
  json.sparse("open_to_all", offering.open_to_all);
  json.sparse("classes", offering.classes);
  json.sparse("limits", offering.limits);
  json.sparse("tenant_limits", offering.tenant_limits);
  json.sparse("draining", offering.draining);
  json.sparse("maintenance", offering.maintenance);
  json.sparse("containers", offering.containers);
  json.sparse("version", offering.version);
  json.sparse("features", offering.features);
  json.sparse("interactive", offering.interactive);
  json.sparse("trouble", offering.trouble);
}

}  // namespace spillway

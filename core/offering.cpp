#include "core/offering.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/limits.hpp"
#include "core/text.hpp"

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
  if (!within(partition.max_nodes, 1, limits::nodes)) return "node limit";
  if (!within(partition.max_minutes, 1, limits::minutes) ||
      !within(partition.default_minutes, 1, partition.max_minutes)) {
    return "time limit";
  }
  if (!within(partition.default_cpus_per_gpu, 0, limits::per_node)) return "CPU default";
  if (!within(partition.default_memory.mib, 0, limits::memory_mib) ||
      !within(partition.default_memory_per_gpu_mib, 0, limits::memory_mib) ||
      partition.default_memory.per > Per::cpu ||
      !within(partition.max_memory_per_cpu_mib, 0, limits::memory_mib)) {
    return "memory limit";
  }
  if (partition.shapes.empty() || partition.shapes.size() > limits::node_shapes ||
      !std::ranges::all_of(partition.shapes, is_sane)) {
    return "list of nodes";
  }
  return {};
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
  for (const Partition& partition : offering.partitions) {
    const bool repeated = find_partition(offering, partition.name) != &partition;
    if (const auto fault = repeated ? "name" : fault_of(partition); !fault.empty()) {
      return fail(Reason::invalid, fmt::format("partition {} has an impossible {}",
                                               in_quotes(partition.name), fault));
    }
  }
  return {};
}

std::string tenant_mark(std::string_view site, const PublicKey& key) {
  return sha256_hex(fmt::format("{} {}", site, key.text())).substr(0, 16);
}

bool serves(const Offering& offering, const PublicKey& tenant) {
  return std::ranges::count(offering.tenants, tenant_mark(offering.site, tenant)) > 0;
}

Offering terms_of(Offering offering) {
  offering.tenants.clear();
  for (Partition& partition : offering.partitions) partition.free = {};
  return offering;
}

const Partition* find_partition(const Offering& offering, std::string_view name) {
  const auto found = std::ranges::find(offering.partitions, name, &Partition::name);
  return found == offering.partitions.end() ? nullptr : &*found;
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
  json.field("shapes", partition.shapes);
  json.sparse("aliases", partition.aliases);
  json.sparse("free", partition.free);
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
  json.sparse("max_jobs", offering.max_jobs);
  json.sparse("storage", offering.storage);
  json.sparse("tenants", offering.tenants);
}

}  // namespace spillway

// What a site sells.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/features.hpp"
#include "core/crypto/crypto.hpp"
#include "core/job/containers.hpp"
#include "core/job/spec.hpp"
#include "core/pricing/maintenance.hpp"
#include "core/pricing/prices.hpp"
#include "core/pricing/site_limits.hpp"

namespace spillway {

// `count` nodes that are alike.
struct NodeShape {
  std::int64_t count = 0;
  std::int64_t cpus = 0;
  std::int64_t core_cpus = 1;  // Slurm hands out CPUs in blocks of this many: a core, as a rule.
  std::int64_t memory_mib = 0;
  ByGpuType gpus;
  std::vector<std::string> features;
  bool operator==(const NodeShape&) const = default;
};
void describe(Json& json, NodeShape& shape);

// A run that yields to the site's own users is free unless it has lasted so long.
inline constexpr Seconds least_charged_yield = std::chrono::minutes{10};

// How busy a partition is.
struct Crowding {
  Amounts room;    // What the site's limits and its other jobs leave for one more.
  Seconds wait{};  // For a job that finds none, judged by time limits. 0 if that cannot be told.
  bool operator==(const Crowding&) const = default;
};
void describe(Json& json, Crowding& crowding);

struct Partition {
  std::string name;
  bool is_default = false;
  Prices prices;
  std::int64_t max_nodes = 0;
  std::int64_t max_minutes = 0;
  std::int64_t default_minutes = 0;
  Memory default_memory;                  // For each CPU or node.
  std::int64_t default_cpus_per_gpu = 0;  // 0 for none, as for the next.
  std::int64_t default_memory_per_gpu_mib = 0;
  std::int64_t max_memory_per_cpu_mib = 0;  // Slurm adds CPUs to stay under it; 0 for none.
  bool whole_nodes = false;                 // Every job is exclusive.
  bool core_per_task = false;               // Tasks never share a core.
  bool preemptible = false;                 // Sold as such, so a preempted run is charged.
  Seconds grace{};                          // Unless 0, its jobs yield to the site's own.
  std::int64_t recent_runs = 0;             // Of a preemptible one: those that ended in a week.
  std::int64_t preempted_runs = 0;          // Of those.
  std::vector<NodeShape> shapes;
  std::vector<std::string> aliases;  // Other clusters' names that mean this one; "*" is any other.
  Allocation free;                   // What no job holds just now. Its nodes are those wholly idle.
  Crowding crowding;
  SiteLimits limits;
  std::string hours;   // When it takes jobs, in the operator's words. Empty for always.
  std::string closed;  // Why it takes none just now.
  std::optional<std::vector<std::string>> tenants;  // Their marks, if it is not for all.
  bool operator==(const Partition&) const = default;
};
void describe(Json& json, Partition& partition);

// What a tenant may keep at the site, unless the operator has agreed on more.
struct Storage {
  std::int64_t home_bytes = 0;
  std::int64_t scratch_bytes = 0;  // Jobs' folders and uploads.
  Seconds retention{};             // Of a job's folder, from the job's end.

  bool operator==(const Storage&) const = default;
};
void describe(Json& json, Storage& storage);

// The operator maps each to a QOS or nice value.
struct PriorityClass {
  std::string name;
  bool is_default = false;
  Money price_factor = unit_factor;
  bool preemptible = false;
  std::vector<std::string> aliases;  // Other clusters' QOS and priority classes that mean this one.
  bool operator==(const PriorityClass&) const = default;
};
void describe(Json& json, PriorityClass& priority);

// Limits that bind some tenants beside the site's.
struct TenantLimits {
  std::vector<std::string> tenants;  // Their marks. Empty for any that the site does not list.
  SiteLimits limits;
  bool operator==(const TenantLimits&) const = default;
};
void describe(Json& json, TenantLimits& own);

struct Offering {
  std::string site;
  std::string currency;
  std::int64_t max_array_size = 0;  // Indexes lie below it.
  std::vector<Partition> partitions;
  std::string description;  // The operator's words on the system and its software.

  Storage storage;
  std::vector<std::string> tenants;  // The `tenant_mark` of each that it serves.
  bool open_to_all = false;          // It also serves any other tenant of the market.
  std::vector<PriorityClass> classes;
  SiteLimits limits;
  std::vector<TenantLimits> tenant_limits;
  bool draining = false;
  std::vector<Maintenance> maintenance;
  std::optional<ContainerTerms> containers;  // Unset where a site runs none.
  std::string version;                       // Of the site's daemon.
  Features features;
  bool interactive = false;  // Tenants may work inside their running jobs.
  std::string trouble;       // Why the site is not working: it can neither start jobs nor end them.
  bool operator==(const Offering&) const = default;
};
void describe(Json& json, Offering& offering);

// Whether the figures are sane, so that quoting from them cannot overflow or divide by zero.
Result<void> check_offering(const Offering& offering);

// Lets a tenant see whether a site serves it, without naming the site's customers.
std::string tenant_mark(std::string_view site, const PublicKey& key);
// The site may have pinned any of the keys that the tenant has had.
bool serves(const Offering& offering, std::span<const PublicKey> tenant);

// Without the partitions that the tenant may not use, and with its own limits among the site's.
Offering offered_to(Offering offering, std::span<const PublicKey> tenant);

// What a request is signed against. Free capacity, tenants, limits, opening times and the count of
// runs change, and bind nobody.
Offering terms_of(Offering offering);

const PriorityClass* find_class(const Offering& offering, std::string_view name);
const Partition* find_partition(const Offering& offering, std::string_view name);

// The types of GPU that Slurm could choose from for a job.
std::vector<std::string> possible_gpu_types(const Resources& asked, const Partition& partition);

// "2 x (8 CPUs, 16000 MiB, 2 a100)", for messages and tables.
std::string to_string(const NodeShape& shape);

}  // namespace spillway

// What an operator limits, in the same words for the site, a partition, a group and a tenant.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/json.hpp"
#include "core/job/allocation.hpp"

namespace spillway {

// By resource. The GPUs of one type are "gpus.TYPE".
using Amounts = std::map<std::string, std::int64_t>;

namespace resource {
inline constexpr const char* jobs = "jobs";  // An array is one.
inline constexpr const char* tasks = "tasks";
inline constexpr const char* cpus = "cpus";
inline constexpr const char* memory = "memory";  // MiB
inline constexpr const char* nodes = "nodes";
inline constexpr const char* gpus = "gpus";
inline constexpr const char* submits = "submits_per_minute";
inline constexpr const char* budget = "budget";  // Millionths, as is the next.
inline constexpr const char* budget_units = "budget_units";

inline std::string gpus_of(std::string_view type) { return "gpus." + std::string{type}; }
inline bool is_budget(std::string_view name) { return name.starts_with(budget); }
inline bool is_held(std::string_view name) { return !is_budget(name) && name != submits; }
}  // namespace resource

// What is absent has no limit.
struct SiteLimits {
  Amounts amounts;
  std::optional<Seconds> walltime;
  std::optional<Seconds> queue_time;
  std::optional<std::int64_t> array_size;
  bool operator==(const SiteLimits&) const = default;
};
void describe(Json& json, SiteLimits& site_limits);

// The lower of each limit.
SiteLimits tighter(SiteLimits first, const SiteLimits& second);

inline std::int64_t amount_of(const Amounts& amounts, const std::string& resource) {
  const auto found = amounts.find(resource);
  return found == amounts.end() ? 0 : found->second;
}

// What one task holds. A GPU of no stated type counts against each type that it could be.
Amounts held_by(const Allocation& allocation, const std::vector<std::string>& gpu_types);

// A job, as limits see it.
struct JobSize {
  Amounts taken;
  Seconds walltime{};
  std::int64_t tasks = 1;
  bool takes_any_gpu = false;  // Of several types.
};

// Fails if the job alone is over a limit of `owner`, such as "the site".
Result<void> check_within(const SiteLimits& site_limits, std::string_view owner,
                          const JobSize& job);

// The config's key for a resource, such as "max_cpus".
std::string limit_key(std::string_view resource);

// As the config has it: "64", "16G" or "12.500000".
std::string figure_of(std::string_view resource, std::int64_t amount);

// For a sentence: "64 CPUs" or "2 a100 GPUs".
std::string in_words(std::string_view resource, std::int64_t amount);
std::string in_words(const SiteLimits& site_limits);

}  // namespace spillway

// What a tenant asks to run, in sbatch's terms. An unset field is an option that was not given.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/json.hpp"

namespace spillway {

// A job that is no array has the one task 0.
using TaskIndex = std::int64_t;

enum class Per { node, cpu, gpu, job, task };
constexpr auto names_of(Per) { return words("node", "cpu", "gpu", "job", "task"); }

struct Memory {
  std::int64_t mib = 0;  // 0 for each node means all of it.
  Per per = Per::node;   // node, cpu or gpu
  bool operator==(const Memory&) const = default;
};
void describe(Json& json, Memory& memory);

struct Gpus {
  std::string type;  // Empty for any.
  std::int64_t count = 1;
  Per per = Per::node;  // node, job or task
  bool operator==(const Gpus&) const = default;
};
void describe(Json& json, Gpus& gpus);

struct Resources {
  std::optional<std::int64_t> nodes;
  std::optional<std::int64_t> nodes_max;  // Only for a range; `nodes` alone is exact.
  std::optional<std::int64_t> tasks;
  std::optional<std::int64_t> tasks_per_node;
  std::optional<std::int64_t> cpus_per_task;
  std::optional<std::int64_t> cpus_per_gpu;
  std::optional<Memory> memory;
  std::optional<Gpus> gpus;
  std::optional<std::int64_t> minutes;  // 0 is unlimited, until a quote settles it.
  bool exclusive = false;
  std::string constraint;
  bool operator==(const Resources&) const = default;
};
void describe(Json& json, Resources& resources);

struct Array {
  std::string indexes;        // "0-9,20-40:5"
  std::int64_t throttle = 0;  // Tasks that may run at once; 0 for all.
  bool operator==(const Array&) const = default;
};
void describe(Json& json, Array& array);

// A warning before the time limit.
struct Signal {
  std::int64_t number = 0;
  std::int64_t seconds_before = 60;
  bool batch_only = false;
  bool operator==(const Signal&) const = default;
};
void describe(Json& json, Signal& signal);

struct JobSpec {
  std::string name;
  std::string project;  // The tenant's own tag, repeated in each usage record.
  std::string partition;
  Bytes script;
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment;
  Resources resources;
  std::optional<Array> array;
  std::string output;  // Slurm's patterns, relative to the job's folder. Empty for its default.
  std::string error;
  bool requeue = false;
  std::optional<Signal> signal;
  bool operator==(const JobSpec&) const = default;
};
void describe(Json& json, JobSpec& spec);

// Whether the spec is well formed and within our limits, whatever the site.
Result<void> check_spec(const JobSpec& spec);

// Expands "0-9,20-40:5" into sorted, distinct indexes, and folds such a list back.
Result<std::vector<TaskIndex>> parse_indexes(std::string_view text);
std::string format_indexes(const std::vector<TaskIndex>& sorted);

// The tasks of a spec that has passed `check_spec`.
std::vector<TaskIndex> tasks_of(const JobSpec& spec);

}  // namespace spillway

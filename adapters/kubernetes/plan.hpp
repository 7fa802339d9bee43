// What a manifest asks for, once it has been read and before it is written as a script.
#pragma once

#include "adapters/kubernetes/objects.hpp"

namespace spillway::kubernetes {

// Text in which each pair of NULs encloses a bash expression of ours, for a value that only the run
// knows. A manifest's own text has no NUL.
using Text = std::string;
using Texts = std::map<std::string, Text>;
inline Text at_run_time(std::string_view expression) {
  return '\0' + std::string{expression} + '\0';
}

struct GpuRequest {
  std::int64_t count = 0;
  std::string name;    // As a site's `gpu_types` would list it.
  bool is_any = true;  // The name says no more than "a GPU".
  Field where;
};

struct Size {
  std::int64_t cpus = 0;  // 0 for the site's default, as for the next.
  std::int64_t memory_mib = 0;
  GpuRequest gpus;
  Field cpu_class;  // Set if a device class asks for the CPUs,
  Field gpu_class;  // or for the GPUs.
};

struct File {
  std::string path;
  std::int64_t mode = 0;
  std::string content;
  bool is_base64 = false;
};

struct Volume {
  std::string name;
  bool in_memory = false;
  bool read_only = false;
  std::vector<File> files;
};

struct Mount {
  Text source;
  std::string target;
  bool read_only = false;
};

struct PodContainer {
  enum class Part { init, sidecar, main };

  Part part = Part::main;
  std::string name;
  std::string image;
  bool uses_entrypoint = false;
  std::vector<Text> words;
  Texts variables;
  std::string workdir;
  std::vector<Mount> mounts;
  std::int64_t first_gpu = 0;
  std::int64_t gpus = 0;
};

// What a controller would have told a pod about itself.
struct Identity {
  Text name;
  Text host;  // By default its name.
  Text subdomain;
  std::string space;
  Texts labels;
  Texts annotations;
  Texts variables;
};

struct Pod {
  Identity identity;
  std::vector<Volume> volumes;
  std::vector<PodContainer> containers;  // In the order of their start.
  std::set<std::int64_t> ports;
  Field first_ports;
  Size size;
  bool restarts_in_place = false;
  std::optional<std::int64_t> deadline_seconds;
  Field priority_class;
};

// Like pods: `jobs` times `completions` of them, of which each job runs `parallelism` at once.
struct Role {
  std::string name;
  Pod pod;
  std::int64_t jobs = 1;
  std::int64_t completions = 1;
  std::int64_t parallelism = 1;
  std::optional<std::int64_t> retries;  // For each job.
  std::optional<std::int64_t> retries_per_index;
  std::optional<std::int64_t> failed_indexes_max;
  std::set<std::size_t> after;        // Earlier roles that must have completed.
  std::vector<std::string> services;  // Further names of its first pod.
  std::int64_t first_node = 0;

  [[nodiscard]] std::int64_t nodes() const { return jobs * parallelism; }
};

// One Slurm job, or an array of like ones. A gang has a node for each pod that runs at one time.
// Anything else has one role, and a task of the array for each completion.
struct Plan {
  std::string name;
  std::string title;
  std::vector<Role> roles;
  bool is_gang = false;
  std::int64_t nodes = 1;
  std::size_t leader_role = 0;
  std::int64_t leader_place = 0;  // Among that role's nodes.
  std::int64_t tasks = 1;
  std::int64_t throttle = 0;
  Field suspend;
  Field priority_class;                  // The group's own.
  std::vector<const Object*> annotated;  // Whose Slurm annotations count, the weakest first.
  std::vector<const Object*> labelled;   // Whose queue labels count, in the same order.
};

}  // namespace spillway::kubernetes

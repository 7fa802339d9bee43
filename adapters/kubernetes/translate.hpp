// Turns a Kubernetes manifest into a batch script that needs no Kubernetes. No I/O.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/base/error.hpp"

namespace spillway::kubernetes {

// Whether a file that was given to `submit` is meant as one.
bool is_manifest(std::string_view bytes, std::string_view file);

struct Translation {
  std::string script;  // `sbatch::read_job` accepts it.
  std::vector<std::string> notices;
};

// `file` starts each message. `workload` picks one of several, as NAME or KIND/NAME.
Result<Translation> translate(std::string_view bytes, std::string_view file = "manifest",
                              std::string_view workload = {});

// What #SBATCH lines cannot say. It is in the script, so that one that was saved can be submitted.
inline constexpr std::string_view image_line = "#SPILLWAY image=";
inline constexpr std::string_view gpu_line = "#SPILLWAY gpu=";
inline constexpr std::string_view nodes_line = "#SPILLWAY nodes=";

struct Needs {
  std::vector<std::string> images;
  std::string any_gpu;  // A name for which a site may have a GPU type.
  std::int64_t nodes = 0;
};
Needs needs_of(std::string_view script);

}  // namespace spillway::kubernetes

// Images' names, and how a site runs them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/job/spec.hpp"

namespace spillway {

// The one spelling that requests, lists and the runtime all use: "busybox" is
// "docker.io/library/busybox:latest". A digest replaces the tag, since it alone picks the content.
Result<std::string> full_image_name(std::string_view name);

inline std::string_view registry_of(std::string_view full_name) {
  return full_name.substr(0, full_name.find('/'));
}

// The secrets, counted from 0, that hold "REGISTRY USER:PASSWORD". They reach only a pull.
inline std::string pull_secret_variable(std::size_t number) {
  return "SPILLWAY_PULL_" + std::to_string(number);
}

// An entry of a site's list, spelt alike: "nvcr.io/*", a repository with any tag, or one image.
Result<std::string> full_image_pattern(std::string_view pattern);

// What an offering says of containers.
struct ContainerTerms {
  std::optional<std::vector<std::string>> allowed;  // What may be pulled; unset for all.
  std::vector<std::string> local;                   // Images of which the site has a copy.
  std::map<std::string, std::string> gpu_types;     // By the name that a manifest gives the GPU.
  bool operator==(const ContainerTerms&) const = default;
};
void describe(Json& json, ContainerTerms& terms);

// The table [containers]. `spillwayd.example.toml` explains each key.
struct ContainerSettings {
  using Words = std::vector<std::string>;

  std::string apptainer = "apptainer";
  Words options{"--overlay={overlay}"};
  Words gpu_options{"--nv"};
  Words exec;  // This and the next three are another runtime's templates; empty for Apptainer.
  Words run;
  Words mount;
  Words variable;
  std::optional<Words> allow;
  std::map<std::string, std::string> local;
  std::map<std::string, std::string> gpu_types;
};
std::optional<ContainerTerms> terms_of(const std::optional<ContainerSettings>& settings);

// All that a job runs in or starts.
std::vector<std::string> images_of(const JobSpec& spec);

// Whether a site with these terms, or with none, runs all of a job's images.
Result<void> check_images(const JobSpec& spec, const std::optional<ContainerTerms>& terms,
                          std::string_view site);

}  // namespace spillway

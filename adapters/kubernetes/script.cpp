#include "adapters/kubernetes/script.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/containers/launcher.hpp"
#include "adapters/kubernetes/translate.hpp"
#include "core/base/text.hpp"

namespace spillway::kubernetes {
namespace {

constexpr std::string_view runtime =
#include "pods.inc"
    ;

constexpr auto starters = words("sw_init", "sw_sidecar", "sw_container");

// One bash word. Only our own expressions are left to the shell.
std::string word_of(const Text& text) {
  std::string word;
  bool is_ours = false;
  for (const std::string_view part : split_at(text, '\0')) {
    if (!part.empty()) word += is_ours ? fmt::format("\"{}\"", part) : bash_word(part);
    is_ours = !is_ours;
  }
  return word.empty() ? "''" : word;
}

std::string directive(const std::string& option, const std::string& value) {
  if (value.empty()) return fmt::format("#SBATCH --{}\n", option);
  if (value.find_first_of(" \"'\\#") == std::string::npos)
    return fmt::format("#SBATCH --{}={}\n", option, value);
  std::string escaped;
  for (const char letter : value) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return fmt::format("#SBATCH --{}=\"{}\"\n", option, escaped);
}

std::string start_of(const PodContainer& container, bool shares_gpus) {
  std::vector<std::string> lines{fmt::format("    {} {}",
                                             starters.at(static_cast<std::size_t>(container.part)),
                                             bash_word(container.name))};
  if (container.uses_entrypoint) lines.emplace_back("--entrypoint");
  if (!container.workdir.empty()) lines.push_back("--workdir " + bash_word(container.workdir));
  if (shares_gpus)
    lines.push_back(fmt::format("--gpus {} {}", container.first_gpu, container.gpus));
  for (const Mount& mount : container.mounts) {
    lines.push_back(fmt::format("--mount {} {} {}", word_of(mount.source), bash_word(mount.target),
                                mount.read_only ? "ro" : "rw"));
  }
  for (const auto& [name, value] : container.variables)
    lines.push_back("--env " + word_of(fmt::format("{}={}", name, value)));
  lines.push_back(bash_word(container.image));
  for (const Text& word : container.words) lines.back() += " " + word_of(word);
  return fmt::format("{} || return\n", fmt::join(lines, " \\\n        "));
}

std::string steps_of(const Plan& plan, const Pod& pod, const Directives& directives) {
  std::string steps;
  for (const Volume& volume : pod.volumes) {
    steps += fmt::format("    sw_volume {} || return # {}\n", volume.in_memory ? "memory" : "disk",
                         volume.name);
    for (const File& file : volume.files) {
      steps += fmt::format("    sw_file {} {:o} {} {} || return\n", bash_word(file.path), file.mode,
                           file.is_base64 ? "base64" : "text", bash_word(file.content));
    }
  }
  // Each of a gang's nodes has the GPUs of its largest pod.
  const bool has_spare_gpus = std::ranges::any_of(
      plan.roles, [&](const Role& role) { return role.pod.size.gpus.count > pod.size.gpus.count; });
  const bool shares_gpus =
      !directives.gpus_are_annotated &&
      (has_spare_gpus || (pod.size.gpus.count > 0 && pod.containers.size() > 1));
  for (const PodContainer& container : pod.containers) steps += start_of(container, shares_gpus);
  return steps;
}

std::string functions_of(const Plan& plan, std::size_t at, const Directives& directives) {
  const Role& role = plan.roles[at];
  const Identity& identity = role.pod.identity;
  const auto number = [](std::optional<std::int64_t> count) {
    return count ? std::to_string(*count) : "''";
  };
  std::int64_t jobs_before = 0;
  for (const Role& earlier : std::span{plan.roles}.first(at)) jobs_before += earlier.jobs;
  // A lone role's deadline is the job's time limit.
  const bool keeps_time = plan.roles.size() > 1 && !directives.time_is_annotated;
  return fmt::format(
      "\n# {1}\nsw_role_{0}() {{\n"
      "    sw_first={2} sw_jobs={3} sw_jobs_before={4} sw_parallelism={5} sw_completions={6} "
      "sw_after=({7})\n"
      "    sw_retries={8} sw_index_retries={9} sw_in_place={10:d} sw_seconds={11}\n"
      "    sw_host={12} sw_subdomain={13} sw_namespace={14} sw_services=({15})\n"
      "    sw_ports=({17}) sw_failures_max={18}\n"
      "}}\nsw_pod_{0}() {{\n{16}}}\n",
      at, role.name, role.first_node, role.jobs, jobs_before, role.parallelism, role.completions,
      fmt::join(role.after, " "), number(role.retries), number(role.retries_per_index),
      role.pod.restarts_in_place, number(keeps_time ? role.pod.deadline_seconds : std::nullopt),
      word_of(identity.host), word_of(identity.subdomain), bash_word(identity.space),
      fmt::join(role.services, " "), steps_of(plan, role.pod, directives),
      fmt::join(role.pod.ports, " "), number(role.failed_indexes_max));
}

std::vector<std::string> images_in(const Plan& plan) {
  std::set<std::string> images;
  for (const Role& role : plan.roles) {
    for (const PodContainer& container : role.pod.containers) images.insert(container.image);
  }
  return {images.begin(), images.end()};
}

}  // namespace

std::string script_of(const Plan& plan, const Directives& directives) {
  const std::vector<std::string> images = images_in(plan);
  std::string script =
      fmt::format("#!/bin/bash\n# {}, as `spillway translate` writes it.\n", plan.title);
  for (const auto& [option, value] : directives.options) script += directive(option, value);
  for (const std::string& image : images) script += fmt::format("{}{}\n", image_line, image);
  if (!directives.any_gpu.empty()) script += fmt::format("{}{}\n", gpu_line, directives.any_gpu);
  script += fmt::format("{}{}\n", nodes_line, plan.nodes);

  std::int64_t jobs = 0;
  for (const Role& role : plan.roles) jobs += role.jobs;
  script += fmt::format("\nsw_gang={:d} sw_nodes={} sw_leader_rank={} sw_roles={} sw_all_jobs={}\n",
                        plan.is_gang, plan.nodes,
                        plan.roles[plan.leader_role].first_node + plan.leader_place,
                        plan.roles.size(), jobs);
  for (std::size_t at = 0; at < plan.roles.size(); ++at)
    script += functions_of(plan, at, directives);
  return fmt::format(
      "{}\n# Under a plain sbatch, this stands in for the site's launcher.\n"
      "sw_own_launcher() {{\n{}}}{}",
      script, container_launcher({}, images, {}), runtime.substr(runtime.find("\n\n")));
}

}  // namespace spillway::kubernetes

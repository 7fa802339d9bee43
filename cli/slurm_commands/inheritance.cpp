#include "cli/slurm_commands/inheritance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "cli/slurm_commands/queue.hpp"
#include "core/base/text.hpp"
#include "core/job/containers.hpp"

namespace spillway::cli::slurm_commands {
namespace {

// They describe the head's own process, node or allocation.
constexpr auto own_prefixes = words("SLURM", "SPILLWAY_", "SRUN_", "PMI");
constexpr auto own_names =
    words("_", "PWD", "OLDPWD", "SHLVL", "HOSTNAME", "TMPDIR", "ENVIRONMENT",
          "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK");

bool is_inherited(const std::string& name, const std::string& value) {
  return std::ranges::none_of(own_prefixes,
                              [&](std::string_view prefix) { return name.starts_with(prefix); }) &&
         std::ranges::count(own_names, name) == 0 && is_utf8(value) &&
         check_spec({.script = {"#!"}, .environment = {{name, value}}});
}

// Sealed, since the head's own secrets are among them.
void inherit_variables(JobDraft& draft) {
  const JobSpec& spec = draft.job.spec;
  for (auto [name, value] : environment()) {
    if (spec.environment.contains(name) || !is_inherited(name, value)) continue;
    if (name == "PATH") {  // A child has no key for the shims.
      auto folders = split_at(value, ':');
      std::erase(folders, folder_in_head());
      std::erase(folders, environment_variable("SPILLWAY_COMMANDS"));
      value = fmt::to_string(fmt::join(folders, ":"));
    }
    draft.secrets.emplace(name, value);
  }
}

}  // namespace

JobDraft read_inheriting_draft(sbatch::CommandLine line) {
  const bool in_head = !folder_in_head().empty();
  if (in_head) line.site_folder = std::filesystem::current_path();
  JobDraft draft = read_draft(line);
  JobSpec& spec = draft.job.spec;
  spec.market_ids = true;
  draft.retry = usual_retry();
  if (!in_head) return draft;
  if (!std::filesystem::is_directory(spec.site_folder)) {
    throw Failure{Reason::not_found,
                  fmt::format("--chdir names {}, which is no folder", in_quotes(spec.site_folder)),
                  "make it first"};
  }
  // An image brings its own PATH and libraries.
  if (draft.job.exports_all && images_of(spec).empty()) inherit_variables(draft);
  return draft;
}

}  // namespace spillway::cli::slurm_commands

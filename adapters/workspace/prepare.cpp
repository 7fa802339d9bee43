// Makes a job's folders and script, and names the attempt that may run it.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "adapters/containers/launcher.hpp"
#include "adapters/workspace/command_folders.hpp"
#include "adapters/workspace/script_files.hpp"
#include "adapters/workspace/tenant.hpp"
#include "core/base/input_limits.hpp"
#include "core/request/grant.hpp"

namespace spillway::workspace {
namespace {

// What the tenant has put in the way is no outage: the run then fails to launch.
Result<void> make_folders(const Folder& job, std::string_view path) {
  const auto made = job.make_path(path);
  if (!made && made.error().reason != Reason::not_found) return fail(made.error());
  return {};
}

// It knows only those of the job's images that the site allows now.
std::string launcher_for(const JobSpec& spec, const std::optional<ContainerSettings>& settings) {
  const auto terms = terms_of(settings);
  std::vector<std::string> images = images_of(spec);
  std::erase_if(images, [&](const std::string& image) {
    return !check_images({.images = {image}}, terms, "");
  });
  std::vector<std::string> variables;
  variables.reserve(spec.environment.size());
  for (const auto& [name, value] : spec.environment) variables.push_back(name);
  return "#!/bin/bash\n" +
         container_launcher(settings.value_or(ContainerSettings{}), images, variables);
}

Result<void> prepare_head(const Folder& control, const JobSpec& spec,
                          const WorkspaceSettings::Heads& heads) {
  if (!spec.environment.contains(head_key_variable))
    return fail(Reason::invalid, "the workflow's head has no key");
  return heads.ca.empty() ? Result<void>{} : write_script(control, "ca", heads.ca);
}

bool is_token(std::string_view token) {
  return !token.empty() && token.size() <= limits::label_bytes &&
         std::ranges::all_of(token, [](unsigned char letter) { return std::isgraph(letter); });
}

}  // namespace

Result<Launch> prepare(const Folder& scratch, const TenantFolders& tenant_folders,
                       const Preparation& preparation) {
  const JobSpec& spec = preparation.spec;
  // The wrapper relies on it, above all for the names of variables.
  if (const auto checked = check_spec(spec); !checked) return fail(checked.error());
  if (!is_token(preparation.token)) return fail(Reason::invalid, "the attempt has no valid token");

  const auto job = make_job_folder(
      scratch, "jobs",
      spec.rerun_of ? JobFolder{.name = shared_folder_name(spec)} : preparation.folder);
  if (!job) return fail(job.error());
  const auto control = make_job_folder(scratch, "control", preparation.folder);
  if (!control) return fail(control.error());
  const auto home = tenant_folders.home(TenantFolders::Missing::create);
  if (!home) return fail(home.error());
  const bool may_submit = spec.workflow || tenant_folders.terms.may_call_sbatch;
  const auto guards = may_submit ? Result<std::string>{} : make_guards(scratch);
  if (!guards) return fail(guards.error());
  const auto commands = make_job_commands(scratch);
  if (!commands) return fail(commands.error());
  Launch launch = launch_for(preparation, tenant_folders,
                             {job->path(), control->path(), home->path(), *guards, *commands});

  auto done = write_script(*control, "script", spec.script.data);

  if (done && !images_of(spec).empty())
    done =
        write_script(*control, "container", launcher_for(spec, tenant_folders.settings.containers));
  if (done && spec.workflow) done = prepare_head(*control, spec, tenant_folders.settings.heads);
  if (done) done = make_folders(*job, spec.folder);
  // Slurm before 23.02 fails a job whose output's folder is missing.
  for (const std::string* log : {&launch.output, &launch.error}) {
    if (done && !log->starts_with('/')) {
      done = make_folders(*job, fmt::format("{}/{}", spec.folder, split_last(*log).first));
    }
  }
  if (done)
    done = replace_link(*control, "owner", fmt::format("{} {}", format_version, preparation.token));
  if (!done) return fail(done.error());
  return launch;
}

}  // namespace spillway::workspace

// Makes a job's folders and script, and names the attempt that may run it.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "adapters/containers/launcher.hpp"
#include "adapters/workspace/tenant.hpp"
#include "core/base/input_limits.hpp"
#include "core/request/grant.hpp"

namespace spillway::workspace {
namespace {

// A name under which a file is made, to be renamed when whole. A child that was killed in a hung
// call can still finish that call, so each has its own.
class Draft {
 public:
  explicit Draft(const Folder& folder) : folder_(folder) { remove(); }
  Draft(const Draft&) = delete;
  ~Draft() { remove(); }

  [[nodiscard]] const char* name() const { return name_.c_str(); }

  [[nodiscard]] Result<void> rename_to(const char* final_name) const {
    if (renameat(folder_.fd(), name(), folder_.fd(), final_name) == 0) return {};
    return folder_.failure("write", final_name);
  }

 private:
  void remove() const { unlinkat(folder_.fd(), name(), 0); }

  const Folder& folder_;
  std::string name_ = fmt::format("new.{}", getpid());
};

// It is written even when it is there already, as the test that the disk has room.
Result<void> write_script(const Folder& control, const char* name, std::string_view script) {
  const Draft draft{control};
  const Fd file{openat(control.fd(), draft.name(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700)};
  if (!file || !write_fully(file.get(), script) || fdatasync(file.get()) != 0) {
    return control.failure("write", name);
  }
  struct stat status{};
  if (fstatat(control.fd(), name, &status, AT_SYMLINK_NOFOLLOW) == 0) return {};
  return errno == ENOENT ? draft.rename_to(name) : control.failure("read", name);
}

Result<void> set_owner(const Folder& control, const std::string& token) {
  const Draft draft{control};
  const std::string value = fmt::format("{} {}", format_version, token);
  if (symlinkat(value.c_str(), control.fd(), draft.name()) != 0) {
    return control.failure("write", "owner");
  }
  return draft.rename_to("owner");
}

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

// A job that got past this would be cancelled, with no word to its script.
Result<std::string> make_guards(const Folder& scratch) {
  constexpr std::string_view sbatch = R"(#!/bin/sh
echo "sbatch: error: only the head of a workflow can submit jobs at this site; submit its script with 'spillway submit --workflow --budget AMOUNT'" >&2
exit 1
)";
  const auto guards = scratch.make("guards");
  // What the tenant has put in the way is no outage.
  if (!guards)
    return guards.error().reason == Reason::not_found ? Result<std::string>{}
                                                      : fail(guards.error());
  if (faccessat(guards->fd(), "sbatch", F_OK, 0) != 0) {
    const auto written = write_script(*guards, "sbatch", sbatch);
    if (!written && written.error().reason != Reason::not_found) return fail(written.error());
  }
  return guards->path();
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
  Launch launch = launch_for(preparation, tenant_folders,
                             {job->path(), control->path(), home->path(), *guards});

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
  if (done) done = set_owner(*control, preparation.token);
  if (!done) return fail(done.error());
  return launch;
}

}  // namespace spillway::workspace

// The two ends of a job folder's life: its inputs go in, and in time it is removed.
#include "adapters/files/tree.hpp"
#include "adapters/workspace/tenant.hpp"
#include "adapters/workspace/uploads.hpp"

namespace spillway::workspace {
namespace {

// With it, a restored journal does not unpack over what the job has since written.
constexpr const char* staged_mark = "staged";
constexpr Seconds measuring_time_max{120};

}  // namespace

Result<Staged> stage(const Folder& scratch, Quotas& quotas, const Staging& staging) {
  const auto job = make_job_folder(scratch, "jobs", staging.folder);
  if (!job) return fail(job.error());
  const auto control = make_job_folder(scratch, "control", staging.folder);
  if (!control) return fail(control.error());
  if (control->read_link(staged_mark) || control->read_link("owner"))
    return Staged{.complete = true};

  if (auto done = unpack(scratch, staging.page, *job, Area::scratch, quotas); !done) {
    if (done.error().reason == Reason::unavailable) return fail(done.error());
    // The job will not run, so its half of a copy would only use up the quota.
    if (const auto jobs = scratch.enter("jobs"))
      std::ignore = remove_tree(*jobs, staging.folder.name);
    return Staged{.refusal = std::move(done.error())};
  }
  if (staging.last && symlinkat("1", control->fd(), staged_mark) != 0 && errno != EEXIST) {
    return control->failure("write", staged_mark);
  }
  return Staged{.complete = staging.last};
}

Result<void> tidy(const TenantFolders& tenant_folders, Quotas& quotas, const Tidying& tidying) {
  const auto scratch = tenant_folders.scratch(TenantFolders::Missing::fail);
  if (!scratch) {
    const bool never_used = scratch.error().reason == Reason::not_found && tidying.expired.empty();
    return never_used ? Result<void>{} : fail(scratch.error());
  }
  for (const char* kind : {"jobs", "control"}) {
    const auto all = scratch->enter(kind);
    for (const std::string& name : tidying.expired) {
      auto removed = all ? remove_tree(*all, name) : fail(all.error());
      if (!removed && removed.error().reason == Reason::unavailable) return removed;
    }
  }
  auto done = drop_uploads(*scratch, tenant_folders.settings.upload_retention);
  if (done) done = quotas.review(*scratch, measuring_time_max);
  return done || done.error().reason == Reason::too_large ? Result<void>{} : done;
}

}  // namespace spillway::workspace

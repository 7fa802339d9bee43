// The two ends of a job folder's life: its inputs go in, and in time it is removed.
#include "adapters/files/tree.hpp"
#include "adapters/workspace/job_folders.hpp"
#include "adapters/workspace/tenant.hpp"
#include "adapters/workspace/uploads.hpp"

namespace spillway::workspace {
namespace {

constexpr Seconds measuring_time_max{120};

Result<Folder> folder_for(const Folder& scratch, const Staging& staging) {
  if (staging.shares.empty()) return make_job_folder(scratch, "jobs", staging.folder);
  auto shared = share_folder(scratch, staging.folder.name, staging.shares);
  if (shared || shared.error().reason != Reason::not_found) return shared;
  return fail(Reason::conflict,
              "the folder of job " + job_in_folder_name(staging.shares) + " has been removed",
              "submit it anew, with its files");
}

Result<void> put_page(const Folder& scratch, Quotas& quotas, const Staging& staging,
                      const Folder& job) {
  if (staging.page.empty()) return {};
  if (auto done = unpack(scratch, staging.page, job, Area::scratch, quotas); !done) return done;
  return keep_input_page(scratch, staging.shares.empty() ? staging.folder.name : staging.shares,
                         staging.page);
}

}  // namespace

Result<Staged> stage(const Folder& scratch, Quotas& quotas, const Staging& staging) {
  const auto control = make_job_folder(scratch, "control", staging.folder);
  if (!control) return fail(control.error());
  if (control->read_link(staged_mark) || control->read_link("owner"))
    return Staged{.complete = true};
  const auto job = folder_for(scratch, staging);
  if (!job && job.error().reason != Reason::conflict) return fail(job.error());

  if (auto done = job ? put_page(scratch, quotas, staging, *job) : fail(job.error()); !done) {
    if (done.error().reason == Reason::unavailable) return fail(done.error());
    // The job will not run, so its half of a copy would only use up the quota.
    if (const auto jobs = scratch.enter("jobs"))
      std::ignore = remove_tree(*jobs, staging.folder.name);
    std::ignore = remove_tree(*control, "inputs");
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
  for (const std::string& name : tidying.expired) {
    if (auto released = release_folder(*scratch, name); !released) return released;
  }
  auto done = drop_uploads(*scratch, tenant_folders.settings.upload_retention);
  if (done) done = quotas.review(*scratch, measuring_time_max);
  return done || done.error().reason == Reason::too_large ? Result<void>{} : done;
}

}  // namespace spillway::workspace

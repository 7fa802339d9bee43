#include "cli/submit/rerun_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "cli/files/job_inputs.hpp"
#include "cli/framework/paging.hpp"
#include "core/ports/workspace.hpp"

namespace spillway::cli {
namespace {

bool is_as_sent(const JobInputs& inputs, const Upload::Local& local) {
  const bool is_link = local.entry.kind == FileKind::link;
  const auto path =
      is_link ? std::filesystem::absolute(local.path) : std::filesystem::canonical(local.path);
  FileEntry entry = local.entry;
  entry.path.data = path.filename();
  return inputs.is_as_sent(local.entry.path.data, must(Folder::at(path.parent_path())), entry);
}

}  // namespace

Remote RerunFiles::folder_of(const std::string& id, const Digest& request) {
  return {client_, trust_, caller_key(draft_.options), trust_.site(job_.site),
          folder_name(id, request)};
}

bool RerunFiles::has_staged_inputs() {
  const auto& inputs = draft_.job.spec.inputs;
  if (!inputs || std::ranges::none_of(all_offers(client_), [&](const ledger::Offer& each) {
        return each.offering.site == job_.site && each.online &&
               supports(each.offering.features, Feature::input_lists);
      }))
    return false;
  Remote remote = folder_of(job_.id, job_.request);
  const JobInputs staged = JobInputs::listed_at(remote, job_.posted_at);
  return std::ranges::all_of(inputs->pages,
                             [&](const std::string& page) { return staged.has_page(page); });
}

void RerunFiles::take_over() {
  if (!job_.status.started_at && job_.cost <= Money{} && !has_staged_inputs()) return;
  JobSpec& spec = draft_.job.spec;
  spec.inputs.reset();
  if (!spec.rerun_of) spec.rerun_of = {job_.id, job_.request};
}

void RerunFiles::spare_results() {
  const auto& first = draft_.job.spec.rerun_of;
  if (!first || !draft_.upload) return;
  Upload& upload = *draft_.upload;
  Remote remote = folder_of(first->job, first->request);
  const JobInputs inputs = JobInputs::listed_at(remote, job_.posted_at);
  std::set<std::string> spared;
  remote.list("", true, [&](const std::vector<FileEntry>& entries) {
    for (const FileEntry& there : entries) {
      const std::string& name = there.path.data;
      const Upload::Local* local = upload.named(name);
      if (local == nullptr || local->entry.kind == FileKind::folder) continue;
      const bool is_same = is_copy_of(there, local->entry);
      if (!is_same && (inputs.may_be_untouched(there) || upload.is_named_outright(name))) continue;
      spared.insert(name);
      if (is_same || is_as_sent(inputs, *local)) continue;
      draft_.job.notices.push_back(fmt::format(
          "{0} is not sent, since the job has written its own; --send {0} replaces that",
          local->path));
    }
  });
  upload.leave_out(spared);
}

}  // namespace spillway::cli

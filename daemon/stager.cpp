#include "daemon/stager.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace spillway {
namespace {

// They take turns page by page, so that a large job holds up no small one.
constexpr std::int64_t copies_per_tenant = 8;
constexpr Seconds retry_pause_max{10};

}  // namespace

void Stager::notice_tenants() {
  for (const auto& [name, tenant] : context_.site.config.tenants) wanting_.insert(name);
}

void Stager::take_results() {
  for (auto& [digest, copy] : copies_) {
    if (!copy.result) continue;
    copy.taken = true;
    Job* job = context_.load(digest);
    if (!job) continue;
    job->row.staging = false;
    job->dirty = true;
    if (const auto& refusal = copy.result->refusal) {
      context_.stop(*job, JobState::rejected,
                    "its files could not be put in place: " + to_string(*refusal));
    }
  }
}

void Stager::consider(const Job& job) {
  if (!job.row.staging) return;
  wanting_.insert(job.row.tenant);
  const auto copy = copies_.find(job.row.digest);
  if (job.stop && copy != copies_.end()) copy->second.result.emplace();
}

void Stager::refill() {
  Journal& journal = context_.ports.journal;
  for (const std::string& tenant : std::exchange(wanting_, {})) {
    const auto user = context_.site.config.tenants.find(tenant);
    if (user == context_.site.config.tenants.end()) continue;
    for (const Digest& digest : journal.staging(tenant, copies_per_tenant)) {
      if (copies_.contains(digest)) continue;
      JobFolder folder = folder_of(*journal.job(digest));
      folder.user = user->second.user;
      copies_[digest] = {std::move(folder), read_request(journal, digest).spec.inputs->manifest};
    }
  }
}

void Stager::committed() {
  std::erase_if(copies_, [&](const auto& entry) {
    const Copy& copy = entry.second;
    if (copy.taken) wanting_.insert(copy.folder.tenant);
    return copy.taken && !copy.busy;
  });
}

Outage& Stager::outage_of(const std::string& tenant) {
  const auto what = fmt::format("copying the inputs of tenant {}", tenant);
  return outages_.try_emplace(tenant, what, retry_pause_max).first->second;
}

void Stager::act() {
  for (auto& [digest, copy] : copies_) {
    if (!copy.busy && !copy.result && outage_of(copy.folder.tenant).may_try(context_.ticks())) {
      send_page(copy);
    }
  }
}

void Stager::send_page(Copy& copy) {
  copy.busy = true;
  const bool last = copy.next + 1 == copy.pages.size();
  // A busy copy is never erased.
  context_.ports.workspace.stage({copy.folder, copy.pages.at(copy.next), last},
                                 [this, &copy, last](Result<Staged> staged) {
                                   copy.busy = false;
                                   Outage& outage = outage_of(copy.folder.tenant);
                                   if (!staged)
                                     return outage.failed(staged.error(), context_.ticks());
                                   outage.recovered(context_.ticks());
                                   ++copy.next;
                                   if (last || staged->complete || staged->refusal)
                                     copy.result = std::move(*staged);
                                 });
}

std::vector<std::string> Stager::problems() const {
  std::vector<std::string> found;
  for (const auto& [tenant, outage] : outages_) {
    const auto is_theirs = [&name = tenant](const auto& entry) {
      return entry.second.folder.tenant == name;
    };
    if (outage.active() && std::ranges::any_of(copies_, is_theirs))
      found.push_back(outage.problem());
  }
  return found;
}

}  // namespace spillway

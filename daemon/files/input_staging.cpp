#include "daemon/files/input_staging.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace spillway {
namespace {

// They take turns page by page, so that a large job holds up no small one.
constexpr std::int64_t copies_per_tenant = 8;
constexpr Seconds retry_pause_max{10};

}  // namespace

void InputStaging::notice_tenants() {
  for (const auto& [name, tenant] : site_.config.tenants) wanting_.insert(name);
}

void InputStaging::take_results() {
  for (auto& [digest, copy] : copies_) {
    if (!copy.result) continue;
    copy.taken = true;
    Job* job = jobs_.load(digest);
    if (!job) continue;
    job->finish_staging();
    if (const auto& refusal = copy.result->refusal) {
      jobs_.stop(*job, JobState::rejected,
                 {ReasonCode::inputs_failed,
                  "its files could not be put in place: " + to_string(*refusal)});
    }
  }
}

void InputStaging::consider(const Job& job) {
  if (!job.row().staging) return;
  wanting_.insert(job.row().tenant);
  const auto copy = copies_.find(job.row().digest);
  if (job.stop() && copy != copies_.end()) copy->second.result.emplace();
}

void InputStaging::refill() {
  for (const std::string& tenant : std::exchange(wanting_, {})) {
    const auto user = site_.config.tenants.find(tenant);
    if (user == site_.config.tenants.end()) continue;
    for (const Digest& digest : journal_.staging(tenant, copies_per_tenant)) {
      if (copies_.contains(digest)) continue;
      JobFolder folder = folder_of(journal_.job(digest)->row);
      folder.user = user->second.user;
      const JobSpec spec = read_request(journal_, digest).spec;
      copies_[digest] = {std::move(folder),
                         spec.inputs.value_or(Inputs{.pages = {std::string{}}}).pages,
                         shared_folder_name(spec)};
    }
  }
}

void InputStaging::committed() {
  std::erase_if(copies_, [&](const auto& entry) {
    const Copy& copy = entry.second;
    if (copy.taken) wanting_.insert(copy.folder.tenant);
    return copy.taken && !copy.busy;
  });
}

Outage& InputStaging::outage_of(const std::string& tenant) {
  const auto what = fmt::format("copying the inputs of tenant {}", tenant);
  return outages_.try_emplace(tenant, what, retry_pause_max).first->second;
}

void InputStaging::act() {
  for (auto& [digest, copy] : copies_) {
    if (!copy.busy && !copy.result && outage_of(copy.folder.tenant).may_try(clock_.ticks())) {
      send_page(copy);
    }
  }
}

void InputStaging::send_page(Copy& copy) {
  copy.busy = true;
  const bool last = copy.next + 1 == copy.pages.size();
  // A busy copy is never erased.
  workspace_.stage({copy.folder, copy.pages.at(copy.next), last, copy.shares},
                   [this, &copy, last](Result<Staged> staged) {
                     copy.busy = false;
                     Outage& outage = outage_of(copy.folder.tenant);
                     if (!staged) return outage.failed(staged.error(), clock_.ticks());
                     outage.recovered(clock_.ticks());
                     ++copy.next;
                     if (last || staged->complete || staged->refusal)
                       copy.result = std::move(*staged);
                   });
}

std::vector<std::string> InputStaging::problems() const {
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

#include "daemon/monitor/foreign_jobs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "adapters/log/log.hpp"

namespace spillway {
namespace {

// A job that submits without pause must not fill the journal faster than this.
constexpr std::size_t cancels_max = 1000;  // In one view.
constexpr std::size_t audited_max = 2000;  // In about `audit_memory`.
constexpr std::chrono::hours audit_memory{1};
constexpr std::size_t own_ids_max = 200'000;
constexpr Seconds clock_slack{2};
constexpr Seconds search_again_after{300};
constexpr Seconds search_retry{15};
constexpr Seconds search_overlap{60};
constexpr Seconds view_gap_max{30};
constexpr std::chrono::days first_search{1};
// The test job of `site doctor` is submitted held, and gets root's mark with its release.
constexpr Seconds time_to_mark{60};

}  // namespace

ForeignJobs::Tenants ForeignJobs::guarded() const {
  Tenants tenants;
  for (const auto& [name, tenant] : site_.config.tenants) {
    if (!tenant.allow_own_jobs && live_config_.controls().first_admissions.contains(tenant.user)) {
      tenants.emplace(tenant.user, name);
    }
  }
  return tenants;
}

std::vector<std::string> ForeignJobs::users() const {
  std::vector<std::string> users;
  for (const auto& [user, tenant] : guarded()) users.push_back(user);
  return users;
}

// A tenant can copy a token, but not onto the job that the journal has for it, and cannot seal one.
ForeignJobs::Source ForeignJobs::source_of(const SlurmJob& row) {
  if (row.marked) return Source::market;
  if (const auto known = own_.find(row.job); known != own_.end() && known->second == row.token)
    return Source::market;
  const auto token = parse_token(row.token);
  if (!token) return Source::tenant;

  JobProgress stored;
  const JobProgress* job = nullptr;
  std::string user;
  if (const Job* in_memory = jobs_.find(token->digest)) {
    job = &in_memory->progress();
    user = in_memory->row().user;
  } else {
    const auto read = journal_.read([&]() -> Result<void> {
      const auto found = journal_.job(token->digest);
      if (!found) return {};
      auto progress = progress_of(*found);
      if (!progress) return fail(progress.error());
      job = &(stored = std::move(*progress));
      user = found->row.user;
      return {};
    });
    if (!read) return Source::market;  // Nothing is cancelled on a guess.
  }
  const Attempt* attempt = job && user == row.user ? job->find_attempt(row.token) : nullptr;
  if (attempt && attempt->slurm_job() == row.job) {
    if (own_.size() >= own_ids_max) own_.clear();
    own_[row.job] = row.token;
  }
  if (attempt)
    return attempt->slurm_job().value_or(row.job) == row.job ? Source::market : Source::tenant;

  if (!has_seal(row.token, row.user, site_.key) &&
      !(site_.previous_key && has_seal(row.token, row.user, *site_.previous_key))) {
    return Source::tenant;
  }
  return job ? Source::market : Source::forgotten;
}

// What the user submitted before it had a job of ours cannot have come from one.
bool ForeignJobs::intrudes(const SlurmJob& row, const Tenants& tenants) const {
  if (!tenants.contains(row.user)) return false;
  const auto own = first_own_.find(row.user);
  const Timestamp admitted = live_config_.controls().first_admissions.at(row.user);
  if (row.submitted > admitted + clock_slack ||
      (own != first_own_.end() && own->second < std::pair{row.submitted, row.job}))
    return true;
  // Slurm may have purged the job that it came from, before any view showed that.
  const auto came_before = [&](const Attempt& attempt) {
    return attempt.sent_at <= row.submitted && attempt.slurm_job().value_or(row.job) < row.job;
  };
  return row.submitted >= admitted - clock_slack &&
         std::ranges::any_of(jobs_.active(), [&](const Job* job) {
           return job->row().user == row.user && std::ranges::any_of(job->attempts(), came_before);
         });
}

Timestamp ForeignJobs::searched_until() const {
  const Timestamp until = live_config_.controls().intrusions.searched_until;
  return until == Timestamp{} ? slurm_.controller->now - first_search : until;
}

void ForeignJobs::report(const SlurmJob& row, const std::string& tenant, Intrusions& intrusions) {
  const std::string id = std::to_string(std::to_underlying(row.job));
  // A controller that has crashed gives out ids again.
  if (intrusions.audited.size() >= audited_max ||
      !intrusions.audited.try_emplace(id + " " + row.user, slurm_.controller->now).second) {
    return;
  }
  const std::string what = fmt::format(
      "Slurm job {} of user {} did not come through the market, so it is an intrusion{}", id,
      row.user,
      has_ended(row.state)
          ? fmt::format("; it has ended, after {} s on {} CPUs", row.seconds, row.allocation.cpus)
          : ", and is cancelled");
  log::warn("tenant {}: {}", tenant, what);
  audit_.add("intrusion", tenant, {}, what);
}

std::vector<Intervention> ForeignJobs::sift(std::vector<SlurmJob>& with_tokens,
                                            std::vector<SlurmJob> others) {
  const Tenants tenants = guarded();
  std::set<std::string_view> served;
  for (const auto& [name, tenant] : site_.config.tenants) served.insert(tenant.user);
  std::vector<Source> sources;
  sources.reserve(with_tokens.size());
  for (const SlurmJob& row : with_tokens) {
    // Another site's daemon may have jobs on this cluster too, under users of its own.
    sources.push_back(served.contains(row.user) ? source_of(row) : Source::tenant);
    if (sources.back() != Source::market) continue;
    auto& first = first_own_.try_emplace(row.user, row.submitted, row.job).first->second;
    first = std::min(first, {row.submitted, row.job});
  }

  std::vector<Intervention> cancels;
  std::set<SlurmJobId> cancelled;
  const auto cancel = [&](const SlurmJob& row) {
    if (!has_ended(row.state) && cancels.size() < cancels_max && cancelled.insert(row.job).second)
      cancels.push_back({row.token, row.user, row.job});
  };
  std::vector<SlurmJob> ours;
  ours.reserve(with_tokens.size());
  for (std::size_t each = 0; each < sources.size(); ++each) {
    SlurmJob& row = with_tokens[each];
    if (sources[each] == Source::forgotten && markets_.are_all_open()) cancel(row);
    const bool poses = sources[each] == Source::tenant && intrudes(row, tenants);
    const bool awaits_mark = poses && !parse_token(row.token) && is_hold(row.reason) &&
                             slurm_.controller->now - row.submitted < time_to_mark;
    (poses && !awaits_mark ? others : ours).push_back(std::move(row));
  }
  with_tokens = std::move(ours);

  std::erase_if(others, [&](const SlurmJob& row) {
    return !intrudes(row, tenants) || (row.end && *row.end < searched_until());
  });
  if (others.empty()) return cancels;
  Intrusions intrusions = live_config_.controls().intrusions;
  for (const SlurmJob& row : others) {
    cancel(row);
    report(row, tenants.at(row.user), intrusions);
  }
  live_config_.note_intrusions(std::move(intrusions));
  return cancels;
}

std::vector<Intervention> ForeignJobs::screen(QueueView& view) {
  // A daemon that is not root runs all jobs as its own user, who may have others.
  on_guard_ = view.separates_users;
  if (!on_guard_) return {};
  if (view.now - std::exchange(viewed_at_, view.now) > view_gap_max) search_at_ = clock_.ticks();
  return sift(view.jobs, std::move(view.foreign));
}

void ForeignJobs::search_accounting() {
  if (!on_guard_ || searching_ || !slurm_.answers() || clock_.ticks() < search_at_) return;
  AccountingQuery query{.users = users(), .since = searched_until()};
  const Timestamp now = slurm_.controller->now;
  search_at_ = clock_.ticks() + search_again_after;
  if (query.users.empty()) return;
  if (!slurm_.controller->has_accounting) return finish_search(now);
  searching_ = true;
  scheduler_.read_accounting(std::move(query), [this, now](Result<AccountingView> view) {
    searching_ = false;
    if (view) sift(view->jobs, std::move(view->foreign));
    if (view && view->caught_up) return finish_search(now);
    search_at_ = clock_.ticks() + search_retry;
  });
}

void ForeignJobs::finish_search(Timestamp asked_at) {
  Intrusions intrusions = live_config_.controls().intrusions;
  intrusions.searched_until = asked_at - search_overlap;
  std::erase_if(intrusions.audited,
                [&](const auto& each) { return each.second < asked_at - audit_memory; });
  live_config_.note_intrusions(std::move(intrusions));
}

}  // namespace spillway

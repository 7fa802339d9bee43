#include "daemon/sentry.hpp"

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
constexpr Seconds search_interval{300};
constexpr Seconds search_retry{15};
constexpr Seconds search_overlap{60};
constexpr Seconds view_gap_max{30};
constexpr std::chrono::days first_search{1};
// The test job of `site doctor` is submitted held, and gets root's mark with its release.
constexpr Seconds time_to_mark{60};

}  // namespace

Sentry::Tenants Sentry::guarded() const {
  Tenants tenants;
  for (const auto& [name, tenant] : context_.site.config.tenants) {
    if (!tenant.allow_own_jobs &&
        context_.regime.controls().first_admissions.contains(tenant.user)) {
      tenants.emplace(tenant.user, name);
    }
  }
  return tenants;
}

std::vector<std::string> Sentry::users() const {
  std::vector<std::string> users;
  for (const auto& [user, tenant] : guarded()) users.push_back(user);
  return users;
}

// A tenant can copy a token, but not onto the job that the journal has for it, and cannot seal one.
Sentry::Source Sentry::source_of(const SlurmJob& row) {
  if (row.marked) return Source::market;
  if (const auto known = own_.find(row.job); known != own_.end() && known->second == row.token)
    return Source::market;
  const auto token = parse_token(row.token);
  if (!token) return Source::tenant;

  std::optional<Job> stored;
  const Job* job = context_.jobs.find(token->digest);
  if (!job) {
    Journal& journal = context_.ports.journal;
    const auto read = journal.read([&]() -> Result<void> {
      const auto found = journal.job(token->digest);
      if (!found) return {};
      auto progress = from_json<Job>(found->progress);
      if (!progress) return fail(progress.error());
      stored = std::move(*progress);
      stored->row.user = found->user;
      return {};
    });
    if (!read) return Source::market;  // Nothing is cancelled on a guess.
    if (stored) job = &*stored;
  }
  const Attempt* attempt =
      job && job->row.user == row.user ? find_attempt(*job, row.token) : nullptr;
  if (attempt && attempt->job == row.job) {
    if (own_.size() >= own_ids_max) own_.clear();
    own_[row.job] = row.token;
  }
  if (attempt) return attempt->job.value_or(row.job) == row.job ? Source::market : Source::tenant;

  const Site& site = context_.site;
  if (!has_seal(row.token, row.user, site.key) &&
      !(site.previous_key && has_seal(row.token, row.user, *site.previous_key))) {
    return Source::tenant;
  }
  return job ? Source::market : Source::forgotten;
}

// What the user submitted before it had a job of ours cannot have come from one.
bool Sentry::intrudes(const SlurmJob& row, const Tenants& tenants) const {
  if (!tenants.contains(row.user)) return false;
  const auto own = first_own_.find(row.user);
  return row.submitted > context_.regime.controls().first_admissions.at(row.user) + clock_slack ||
         (own != first_own_.end() && own->second < std::pair{row.submitted, row.job});
}

Timestamp Sentry::searched_until() const {
  const Timestamp until = context_.regime.controls().intrusions.searched_until;
  return until == Timestamp{} ? context_.controller->now - first_search : until;
}

void Sentry::audit(const SlurmJob& row, const std::string& tenant, Intrusions& intrusions) {
  const std::string id = std::to_string(std::to_underlying(row.job));
  if (intrusions.audited.size() >= audited_max ||
      !intrusions.audited.try_emplace(id, context_.controller->now).second) {
    return;
  }
  const std::string what = fmt::format(
      "Slurm job {} of user {} did not come through the market, so it is an intrusion{}", id,
      row.user,
      has_ended(row.state)
          ? fmt::format("; it has ended, after {} s on {} CPUs", row.seconds, row.allocation.cpus)
          : ", and is cancelled");
  log::warn("tenant {}: {}", tenant, what);
  context_.audit("intrusion", tenant, {}, what);
}

std::vector<Intervention> Sentry::sift(std::vector<SlurmJob>& with_tokens,
                                       std::vector<SlurmJob> others) {
  const Tenants tenants = guarded();
  std::set<std::string_view> served;
  for (const auto& [name, tenant] : context_.site.config.tenants) served.insert(tenant.user);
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
    if (sources[each] == Source::forgotten && context_.knows_all_requests) cancel(row);
    const bool poses = sources[each] == Source::tenant && intrudes(row, tenants);
    const bool awaits_mark = poses && !parse_token(row.token) && is_hold(row.reason) &&
                             context_.controller->now - row.submitted < time_to_mark;
    (poses && !awaits_mark ? others : ours).push_back(std::move(row));
  }
  with_tokens = std::move(ours);

  std::erase_if(others, [&](const SlurmJob& row) {
    return !intrudes(row, tenants) || (row.end && *row.end < searched_until());
  });
  if (others.empty()) return cancels;
  Intrusions intrusions = context_.regime.controls().intrusions;
  for (const SlurmJob& row : others) {
    cancel(row);
    audit(row, tenants.at(row.user), intrusions);
  }
  context_.regime.note_intrusions(std::move(intrusions));
  return cancels;
}

std::vector<Intervention> Sentry::screen(QueueView& view) {
  // A daemon that is not root runs all jobs as its own user, who may have others.
  on_guard_ = view.separates_users;
  if (!on_guard_) return {};
  if (view.now - std::exchange(viewed_at_, view.now) > view_gap_max) search_at_ = context_.ticks();
  return sift(view.jobs, std::move(view.foreign));
}

void Sentry::search_accounting() {
  if (!on_guard_ || searching_ || !context_.slurm_answers() || context_.ticks() < search_at_)
    return;
  AccountingQuery query{.users = users(), .since = searched_until()};
  const Timestamp now = context_.controller->now;
  search_at_ = context_.ticks() + search_interval;
  if (query.users.empty()) return;
  if (!context_.controller->has_accounting) return finish_search(now);
  searching_ = true;
  context_.ports.scheduler.read_accounting(std::move(query),
                                           [this, now](Result<AccountingView> view) {
                                             searching_ = false;
                                             if (view) sift(view->jobs, std::move(view->foreign));
                                             if (view && view->caught_up) return finish_search(now);
                                             search_at_ = context_.ticks() + search_retry;
                                           });
}

void Sentry::finish_search(Timestamp asked_at) {
  Intrusions intrusions = context_.regime.controls().intrusions;
  intrusions.searched_until = asked_at - search_overlap;
  std::erase_if(intrusions.audited,
                [&](const auto& each) { return each.second < asked_at - audit_memory; });
  context_.regime.note_intrusions(std::move(intrusions));
}

}  // namespace spillway

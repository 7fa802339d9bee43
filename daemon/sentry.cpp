#include "daemon/sentry.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/log/log.hpp"

namespace spillway {
namespace {

// In one view. A job that submits without pause must not fill the journal faster than this.
constexpr std::size_t intruders_max = 1000;
constexpr Seconds clock_slack{2};

}  // namespace

std::map<std::string, std::string> Sentry::guarded() const {
  std::map<std::string, std::string> tenants;
  for (const auto& [name, tenant] : context_.site.config.tenants) {
    if (!tenant.allow_own_jobs &&
        context_.regime.controls().first_admissions.contains(tenant.user)) {
      tenants.emplace(tenant.user, name);
    }
  }
  return tenants;
}

QueueQuery Sentry::query() const {
  QueueQuery query;
  for (const auto& [user, tenant] : guarded()) query.users.push_back(user);
  return query;
}

bool Sentry::is_own_attempt(const SlurmJob& row) const {
  const auto token = parse_token(row.token);
  const Job* job = token ? context_.jobs.find(token->digest) : nullptr;
  const Attempt* attempt = job ? find_attempt(*job, row.token) : nullptr;
  return attempt && attempt->job.value_or(row.job) == row.job;
}

std::vector<Intervention> Sentry::screen(QueueView& view) {
  // A daemon that is not root runs all jobs as its own user, who may have others.
  if (!view.marks_jobs) return {};
  marks_survive_ |= !view.rewrites_jobs || std::ranges::any_of(view.jobs, &SlurmJob::marked);
  const auto tenants = guarded();
  std::map<std::string, std::pair<Timestamp, SlurmJobId>> first_own;
  for (const SlurmJob& row : view.jobs) {
    if (!row.marked && !is_own_attempt(row)) continue;
    auto& first = first_own.try_emplace(row.user, row.submitted, row.job).first->second;
    first = std::min(first, {row.submitted, row.job});
  }
  const auto intrudes = [&](const SlurmJob& row) {
    if (!tenants.contains(row.user)) return false;
    // What the user submitted before it had a job of ours cannot have come from one.
    const auto own = first_own.find(row.user);
    return row.submitted > context_.regime.controls().first_admissions.at(row.user) + clock_slack ||
           (own != first_own.end() && own->second < std::pair{row.submitted, row.job});
  };
  const auto posers = std::ranges::stable_partition(view.jobs, [&](const SlurmJob& row) {
    return row.marked || !marks_survive_ || !intrudes(row) || is_own_attempt(row);
  });
  std::ranges::move(posers, std::back_inserter(view.foreign));
  view.jobs.erase(posers.begin(), posers.end());

  std::vector<Intervention> cancels;
  const auto known = std::exchange(reported_, {});
  for (const SlurmJob& row : view.foreign) {
    if (has_ended(row.state) || !intrudes(row) || cancels.size() == intruders_max) continue;
    if (!reported_.emplace(row.job, row.submitted).second) continue;
    cancels.push_back({row.token, row.user, row.job});
    if (known.contains({row.job, row.submitted})) continue;
    const std::string what =
        fmt::format("Slurm job {} of user {} did not come through the market, so it is cancelled",
                    std::to_underlying(row.job), row.user);
    log::warn("tenant {}: {}", tenants.at(row.user), what);
    context_.audit("intruded", tenants.at(row.user), {}, what);
  }
  return cancels;
}

}  // namespace spillway

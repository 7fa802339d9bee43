#include "daemon/admission/arrays.hpp"

#include <algorithm>

#include "core/pricing/sizing.hpp"

namespace spillway {
namespace {

// Each change is a call to the controller.
constexpr Seconds change_interval{5};

}  // namespace

void Arrays::track(const Job& job) {
  if (job.phase() == Phase::active && job.tasks().size() > 1) {
    active_.insert(job.row().digest);
  } else {
    active_.erase(job.row().digest);
  }
}

std::vector<const Job*> Arrays::all() const {
  std::vector<const Job*> jobs;
  jobs.reserve(active_.size());
  for (const Digest& digest : active_) {
    jobs.push_back(jobs_.find(digest));
  }
  std::erase(jobs, nullptr);
  std::ranges::sort(jobs, {}, [](const Job* job) { return job->row().position; });
  return jobs;
}

// Slurm has the last change, so no older one can land after the next.
bool Arrays::is_settled(const Job& job) const {
  return !job.stop() && job.seen.in_view && job.seen.shown_width == job.width() &&
         (!job.waits.width_changed_at ||
          clock_.ticks() - *job.waits.width_changed_at >= change_interval);
}

bool Arrays::is_paused(const Job& job) const {
  return job.progress().held || closures_.of_tenant_or_partition(queue_of(job));
}

std::int64_t Arrays::wish_of(const Job& job) const {
  const Attempt* in_flight = job.attempt_in_flight();
  const bool unsent = in_flight && in_flight->is<Attempt::Journaled>() && !job.stop();
  if ((!unsent && !is_settled(job)) || is_paused(job) || closures_.of_site()) return 0;
  return std::max<std::int64_t>(std::min(signed_width(job), open_tasks(job)) - job.width(), 0);
}

void Arrays::set_width(const Job& job, std::int64_t width) {
  Job& changed = jobs_.touch(job);
  changed.set_width(width);
  changed.waits.width_changed_at = clock_.ticks();
  slurm_.view_wanted |= job.seen.in_view;
  holdings_.recount(job);
}

std::int64_t Arrays::per_task(const Job& job, const Gauge& gauge) const {
  const Scopes scopes = scopes_of(site_.config, job.row().tenant, job.row().partition);
  if (std::ranges::count(scopes, gauge.scope, &Scopes::value_type::first) == 0) return 0;
  return amount_of(held_by(job.row().need.largest, job.row().need.gpu_types), gauge.resource);
}

// What arrays that are already narrowed will give back as their tasks end.
std::int64_t Arrays::coming_free(const Gauge& gauge, const std::string& tenant) const {
  std::int64_t sum = 0;
  for (const Job* job : all()) {
    if (!tenant.empty() && job->row().tenant != tenant) continue;
    sum += std::max<std::int64_t>(tasks_at_once(*job) - job->width(), 0) * per_task(*job, gauge);
  }
  return sum;
}

bool Arrays::could_relieve(const Shortage& shortage) const {
  std::int64_t kept = 0;
  for (const Job* job : all()) kept += per_task(*job, shortage.limit.gauge);
  return shortage.needed <= shortage.limit.most - kept;
}

bool Arrays::is_borrowing(const Job& job, const std::string& resource) const {
  return std::ranges::any_of(
      limits_on(site_.config, job.row().tenant, job.row().partition), [&](const Limit& limit) {
        return limit.soft && limit.gauge.resource == resource &&
               holdings_.use(limit.gauge) - coming_free(limit.gauge) > limit.most;
      });
}

// Returns how much of the amount it will give back.
std::int64_t Arrays::narrow(const Job& job, const Gauge& gauge, std::int64_t amount) {
  const std::int64_t each = per_task(job, gauge);
  if (amount <= 0 || each == 0 || !is_settled(job)) return 0;
  const std::int64_t width = std::min(job.width(), open_tasks(job));
  const std::int64_t fewer = std::min(divide_up(amount, each), width - 1);
  if (fewer <= 0) return 0;
  set_width(job, width - fewer);
  return fewer * each;
}

void Arrays::make_room(const Shortage& shortage) {
  const Limit& limit = shortage.limit;
  const Gauge& gauge = limit.gauge;
  std::int64_t lack = holdings_.use(gauge) - coming_free(gauge) + shortage.needed - limit.most;
  const double admitted = shares_.standing(shortage.tenant, limit) +
                          shares_.burden(shortage.tenant, shortage.needed, limit.most);
  std::vector<const Job*> rivals = all();
  std::ranges::reverse(rivals);
  std::ranges::stable_sort(rivals, std::greater{}, [&](const Job* job) {
    return shares_.standing(job->row().tenant, limit);
  });
  for (const Job* job : rivals) {
    const std::string& tenant = job->row().tenant;
    if (lack <= 0) return;
    if (tenant == shortage.tenant) continue;
    const bool borrowing = is_borrowing(*job, gauge.resource);
    const bool yields =
        borrowing == shortage.borrows ? shares_.standing(tenant, limit) > admitted : borrowing;
    if (!yields) continue;
    // More of the rival's jobs may follow, and one place for each change would take too long.
    const std::int64_t excess = holdings_.use_by(gauge, tenant) - coming_free(gauge, tenant) -
                                shares_.fair_part(tenant, gauge);
    lack -= narrow(*job, gauge, std::max(lack, excess - per_task(*job, gauge) + 1));
  }
}

void Arrays::keep_within_limits() {
  for (const Job* job : all()) {
    if (job->width() == 1 || !is_settled(*job)) continue;
    if (is_paused(*job)) set_width(*job, 1);
    for (const Limit& limit : limits_on(site_.config, job->row().tenant, job->row().partition)) {
      if (limit.soft || !resource::is_held(limit.gauge.resource)) continue;
      const std::int64_t excess = holdings_.use(limit.gauge) - limit.most;
      if (excess > 0) narrow(*job, limit.gauge, excess - coming_free(limit.gauge));
    }
  }
}

}  // namespace spillway

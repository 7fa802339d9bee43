#include "daemon/admission/holdings.hpp"

#include <algorithm>

namespace spillway {
namespace {

// The journal keeps whole seconds, so a minute could otherwise come out short.
constexpr Seconds submit_window{61};

std::int64_t live_tasks(const Job& job) {
  return std::ranges::count_if(job.tasks(), [](const auto& entry) {
    return entry.second.seen.place == TaskSighting::Place::configuring ||
           std::ranges::any_of(entry.second.runs(),
                               [](const Run& run) { return run.is_live() || run.seen.completing; });
  });
}

// What Slurm gave a job that cannot come back larger.
const Allocation* final_allocation(const Job& job) {
  if (job.request().spec.array || job.request().spec.requeue || !job.seen.in_view) return nullptr;
  const std::span<const Run> runs = job.tasks().begin()->second.runs();
  if (runs.size() != 1 || !runs[0].is_live() || runs[0].is_preparing() ||
      runs[0].stretches().empty())
    return nullptr;
  return &runs[0].stretches().back().allocation;
}

bool is_parked(const Job& job) {
  const std::string& why = job.seen.queue_reason;
  return ((is_hold(why) && !is_deferred(job)) || why == "BeginTime" ||
          why.starts_with("Dependency")) &&
         !is_running(job);
}

Amounts holdings_of(const Job& job) {
  if (job.phase() != Phase::active) return {};
  const Need& need = job.row().need;
  const Allocation* given = final_allocation(job);
  const bool typed = given && !given->gpus.contains(untyped_gpu);
  Amounts held =
      held_by(given ? *given : need.largest, typed ? std::vector<std::string>{} : need.gpu_types);
  const std::int64_t tasks = tasks_at_once(job);
  for (auto& [name, amount] : held) amount *= tasks;
  held[resource::jobs] = 1;
  const bool is_head = need.track == Track::head;
  Amounts all = is_head ? with_heads_part(held) : held;
  if (is_head || is_parked(job)) {
    for (const auto& [name, amount] : held) all[parked(name)] = amount;
  }
  if (is_head && !is_parked(job)) {
    for (const auto& [name, amount] : held) all[seated(name)] = amount;
  }
  return all;
}

Timestamp start_of(Period period, Timestamp now) {
  return period == Period::week ? start_of_week(now) : start_of_month(now);
}

}  // namespace

std::int64_t tasks_at_once(const Job& job) {
  if (job.tasks().size() == 1) return 1;
  // A restored journal may lack the latest widening.
  const std::int64_t unseen = job.row().history_lost && !job.attempts().empty()
                                  ? signed_width(job)
                                  : job.progress().peak_width;
  const std::int64_t width = job.seen.in_view && job.seen.shown_width
                                 ? std::max(job.width(), *job.seen.shown_width)
                                 : unseen;
  return std::max(live_tasks(job), std::min(width, open_tasks(job)));
}

void Holdings::add(const Entry& entry, int sign) {
  for (const auto& [scope, site_limits] : scopes_of(site_.config, entry.tenant, entry.partition)) {
    for (const auto& [name, amount] : entry.amounts) {
      Tally& tally = tallies_[{scope, name}];
      tally.total += sign * Sum{amount};
      Sum& own = tally.by_tenant[entry.tenant];
      own += sign * Sum{amount};
      if (own == 0) tally.by_tenant.erase(entry.tenant);
    }
  }
}

bool Holdings::refresh() {
  spent_.clear();
  bool changed = std::exchange(version_, live_config_.version()) != live_config_.version();
  if (changed) {
    tallies_.clear();
    for (const Entries* entries : {&held_, &committed_, &proposed_}) {
      for (const auto& [digest, entry] : *entries) add(entry, 1);
    }
    for (const auto& [at, entry] : submits_) add(entry, 1);
  }
  for (; !submits_.empty() && clock_.ticks() - submits_.front().first >= submit_window;
       submits_.pop_front()) {
    add(submits_.front().second, -1);
    changed = true;
  }
  return changed;
}

void Holdings::reload_submits() {
  const Timestamp now = clock_.now();
  for (Admitted& each : journal_.admitted_since(now - submit_window)) {
    submits_.emplace_back(
        clock_.ticks() - std::max(now - each.at, Seconds{}),
        Entry{std::move(each.tenant), std::move(each.partition), {{resource::submits, 1}}});
  }
  version_ = -1;
}

void Holdings::count_submit(const Job& job) {
  submits_.emplace_back(clock_.ticks(),
                        Entry{job.row().tenant, job.row().partition, {{resource::submits, 1}}});
  add(submits_.back().second, 1);
}

bool Holdings::replace(Entries& entries, const Job& job, Amounts amounts) {
  const auto old = entries.find(job.row().digest);
  if (old == entries.end()
          ? amounts.empty()
          : old->second.amounts == amounts && old->second.partition == job.row().partition)
    return false;
  if (old != entries.end()) add(entries.extract(old).mapped(), -1);
  if (!amounts.empty())
    add(entries[job.row().digest] = {job.row().tenant, job.row().partition, std::move(amounts)}, 1);
  return true;
}

Amounts Holdings::commitment_of(const Job& job) {
  if (job.phase() != Phase::active) return {};
  const Config& config = site_.config;
  const Amounts whole = taken_on_admission(config, job.row().partition, job.row().need);
  const Spending billed = journal_.billed(job.row().digest);
  const auto rest = [&](const char* name, Money charged) {
    const std::int64_t all = whole.at(name);
    // Otherwise what a task that has ended left over can go to no other.
    const auto open =
        job.request().spec.requeue || has_cost_bound(job)
            ? all
            : static_cast<std::int64_t>(Sum{all} * open_tasks(job) / std::ssize(job.tasks()));
    return std::pair<const std::string, std::int64_t>{
        name, std::clamp<std::int64_t>(all - charged.micros, 0, open)};
  };
  const Amounts open{
      rest(resource::budget, billed.amount),
      rest(resource::budget_units, units_of(config, job.row().partition, billed.quantities))};
  return job.row().need.track == Track::head ? with_heads_part(open) : open;
}

bool Holdings::recount(const Job& job) {
  if (!committed_.contains(job.row().digest)) replace(committed_, job, commitment_of(job));
  const bool has_changed = recount_proposal(job);
  return replace(held_, job, holdings_of(job)) || has_changed;
}

void Holdings::recount_terms(const Job& job) {
  replace(committed_, job, commitment_of(job));
  recount(job);
}

Amounts Holdings::all_of(const Job& job) {
  Amounts amounts = holdings_of(job);
  amounts.merge(commitment_of(job));
  return amounts;
}

// In another partition it counts in full, and so for a moment twice against the site's limits.
bool Holdings::recount_proposal(const Job& job) {
  const auto& proposal = job.progress().proposal;
  if (!proposal || !proposal->is_admitted()) return replace(proposed_, job, {});
  Job after = job;
  after.accept_proposal();
  Amounts more = all_of(after);
  const Amounts present = after.row().partition == job.row().partition ? all_of(job) : Amounts{};
  for (auto& [name, amount] : more)
    amount = std::max<std::int64_t>(amount - amount_of(present, name), 0);
  return replace(proposed_, after, std::move(more));
}

std::map<Gauge, std::int64_t> Holdings::growth(const Job& job, const Job& after) {
  std::map<Gauge, std::int64_t> growth;
  const auto count = [&](const Job& each, int sign) {
    const Amounts amounts = all_of(each);
    for (const auto& [scope, limits] :
         scopes_of(site_.config, each.row().tenant, each.row().partition)) {
      for (const auto& [name, amount] : amounts) growth[{scope, name}] += sign * amount;
    }
  };
  count(after, 1);
  count(job, -1);
  return growth;
}

bool Holdings::recount_cost(const Job& job, bool charged) {
  return (charged || job.phase() != Phase::active) && replace(committed_, job, commitment_of(job));
}

const Amounts& Holdings::spent_in(const Scope& scope) {
  const auto [found, is_new] = spent_.try_emplace(scope);
  if (!is_new) return found->second;
  const Config& config = site_.config;
  const auto add_tenant = [&, &sum = found->second](const std::string& tenant, Period period) {
    const auto count = [&](const char* name, Money more) {
      sum[name] = std::min(sum[name] + more.micros, money_max.micros);
    };
    for (const auto& [partition, each] :
         journal_.spent_since(tenant, start_of(period, clock_.now()))) {
      count(resource::budget, std::max(each.amount, Money{}));
      count(resource::budget_units, units_of(config, partition, each.quantities));
    }
  };
  if (scope.level == Level::tenant) {
    add_tenant(scope.name, config.tenants.at(scope.name).budget_period);
    return found->second;
  }
  for (const auto& [name, tenant] : config.tenants) {
    if (tenant.group == scope.name) add_tenant(name, config.groups.at(scope.name).budget_period);
  }
  return found->second;
}

std::int64_t Holdings::use(const Gauge& gauge) {
  const auto tally = tallies_.find(gauge);
  const Sum sum = (tally == tallies_.end() ? 0 : tally->second.total) + spent(gauge);
  return static_cast<std::int64_t>(std::min(sum, Sum{money_max.micros} * 2));
}

std::int64_t Holdings::spent(const Gauge& gauge) {
  return resource::is_budget(gauge.resource) ? amount_of(spent_in(gauge.scope), gauge.resource) : 0;
}

std::int64_t Holdings::use_by(const Gauge& gauge, const std::string& tenant) const {
  const auto tally = tallies_.find(gauge);
  if (tally == tallies_.end()) return 0;
  const auto own = tally->second.by_tenant.find(tenant);
  return own == tally->second.by_tenant.end()
             ? 0
             : static_cast<std::int64_t>(std::min(own->second, Sum{money_max.micros}));
}

std::vector<std::string> Holdings::holders(const Gauge& gauge) const {
  std::vector<std::string> tenants;
  if (const auto tally = tallies_.find(gauge); tally != tallies_.end()) {
    for (const auto& [tenant, sum] : tally->second.by_tenant) tenants.push_back(tenant);
  }
  return tenants;
}

}  // namespace spillway

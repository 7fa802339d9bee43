#include "daemon/admission/shares.hpp"

#include <algorithm>
#include <cmath>

namespace spillway {
namespace {

constexpr double first_turn_seconds = 60;
constexpr double duration_memory = 16;  // In jobs.

// In turns of the largest job. It bounds how long the past can keep a tenant out.
constexpr double debt_max = 4;
constexpr double negligible = 1e-9;

bool is_shared(const Limit& limit) {
  return limit.gauge.scope.level != Level::tenant && !resource::is_budget(limit.gauge.resource);
}

}  // namespace

double Shares::burden(const std::string& tenant, std::int64_t amount, std::int64_t most) const {
  return static_cast<double>(amount) / static_cast<double>(std::max<std::int64_t>(most, 1)) /
         static_cast<double>(weight_of(site_.config, tenant));
}

void Shares::note_duration(Seconds held) {
  const double seconds = std::max(static_cast<double>(held.count()), 1.0);
  const double before = turn_seconds_.value_or(seconds);
  turn_seconds_ = before + (seconds - before) / duration_memory;
}

void Shares::accrue() {
  const Ticks now = clock_.ticks();
  const std::chrono::duration<double> passed = now - accrued_at_.value_or(now);
  accrued_at_ = now;
  const double turns = passed.count() / turn_seconds_.value_or(first_turn_seconds);
  if (turns <= 0) return;
  for (const auto& [gauge, contest] : contests_) accrue(gauge, contest, turns);
  for (auto& [gauge, debts] : debts_) {
    if (contests_.contains(gauge)) continue;
    debts.bound *= std::exp(-turns);
    for (auto& [tenant, debt] : debts.by_tenant) debt = std::min(debt, debts.bound);
  }
  std::erase_if(debts_, [](const auto& entry) { return entry.second.bound < negligible; });
}

void Shares::accrue(const Gauge& gauge, const Contest& contest, double turns) {
  Debts& debts = debts_[gauge];
  double held = 0;
  double weights = 0;
  for (const std::string& tenant : contest.waiting) {
    held += static_cast<double>(holdings_.use_by(gauge, tenant));
    weights += static_cast<double>(weight_of(site_.config, tenant));
    debts.bound = std::max(debts.bound, debt_max * burden(tenant, contest.largest, contest.most));
    debts.by_tenant.try_emplace(tenant);
  }
  for (const std::string& tenant : holdings_.holders(gauge)) debts.by_tenant.try_emplace(tenant);
  const double level =
      held / static_cast<double>(std::max<std::int64_t>(contest.most, 1)) / weights;
  double least = debts.bound;
  for (auto& [tenant, debt] : debts.by_tenant) {
    debt += (burden(tenant, holdings_.use_by(gauge, tenant), contest.most) - level) * turns;
    if (contest.waiting.contains(tenant)) least = std::min(least, debt);
  }
  // Counted from the waiting tenant that is owed most, so that a newcomer starts level with that
  // one, and nobody saves up turns while it wants none.
  for (auto& [tenant, debt] : debts.by_tenant) debt = std::clamp(debt - least, 0.0, debts.bound);
  std::erase_if(debts.by_tenant, [](const auto& entry) { return entry.second < negligible; });
}

double Shares::standing(const std::string& tenant, const Limit& limit) const {
  const double held = burden(tenant, holdings_.use_by(limit.gauge, tenant), limit.most);
  const auto debts = debts_.find(limit.gauge);
  if (debts == debts_.end()) return held;
  const auto debt = debts->second.by_tenant.find(tenant);
  return debt == debts->second.by_tenant.end() ? held : held + debt->second;
}

double Shares::standing(const std::string& tenant, const std::vector<Limit>& limits,
                        const Amounts& amounts) const {
  std::optional<double> contested;
  double any = 0;
  for (const Limit& limit : limits) {
    if (!is_shared(limit) || amount_of(amounts, limit.gauge.resource) == 0) continue;
    const double own = standing(tenant, limit);
    any = std::max(any, own);
    if (contests_.contains(limit.gauge)) contested = std::max(contested.value_or(0), own);
  }
  return contested.value_or(any);
}

std::int64_t Shares::fair_part(const std::string& tenant, const Gauge& gauge) const {
  const Contest& contest = contests_.at(gauge);
  std::set<std::string> rivals = contest.waiting;
  std::ranges::move(holdings_.holders(gauge), std::inserter(rivals, rivals.end()));
  std::int64_t weights = 0;
  for (const std::string& rival : rivals) weights += weight_of(site_.config, rival);
  return contest.most / weights * weight_of(site_.config, tenant) +
         contest.most % weights * weight_of(site_.config, tenant) / weights;
}

}  // namespace spillway

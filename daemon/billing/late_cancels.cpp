#include "daemon/billing/late_cancels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "core/billing/period.hpp"
#include "daemon/job/guard.hpp"

namespace spillway {
namespace {

// With the rounding of three clocks it stays within the 30 s that are promised.
constexpr Seconds grace{25};
constexpr TaskIndex whole_job = -1;
constexpr std::int64_t jobs_per_step = 256;

struct Excess {
  Money amount;
  Timestamp from = Timestamp::max();
  Timestamp until;
};

// Rounded in the tenant's favour.
Money share_of(Money total, std::int64_t part, std::int64_t whole) {
  __extension__ using Wide = __int128;
  return {total.micros - static_cast<std::int64_t>(Wide{total.micros} * (whole - part) / whole)};
}

}  // namespace

LateCancels::LateCancels(const Clock& clock, Journal& journal, const SlurmView& slurm,
                         JobTable& jobs, std::string market)
    : clock_(clock),
      journal_(journal),
      slurm_(slurm),
      jobs_(jobs),
      market_(std::move(market)),
      steady_less_ticks_(clock.now().time_since_epoch() - clock.ticks()) {}

Timestamp LateCancels::steady_now() const {
  return Timestamp{std::chrono::floor<Seconds>(clock_.ticks() + steady_less_ticks_)};
}

void LateCancels::note(const FeedEntry& cancel, Seconds age, Timestamp read_at) {
  const Job* const open = jobs_.find(cancel.request);
  const auto label = journal_.label(cancel.request);
  if (!label || label->market != market_ || (open && never_sent(*open))) return;
  const Timestamp now = steady_now();
  journal_.add_cancel(cancel.request,
                      cancel.kind == FeedKind::cancel_task ? cancel.task : whole_job,
                      std::clamp(now - age, std::min(read_at, now), now));
  is_due_ = true;
}

void LateCancels::watch() {
  is_done_ = has_more_ = false;
  if (std::exchange(last_view_, slurm_.last_view) != slurm_.last_view) {
    slurms_lead_ = {slurms_lead_.back(), slurm_.time_at(clock_.ticks()) - steady_now()};
  }
  for (const Job* job : jobs_.touched()) is_due_ |= job->phase() == Phase::finished;
}

void LateCancels::credit(Outbox& outbox) {
  if (!is_due_ || !slurms_lead_.back()) return;
  const auto ended = journal_.ended_with_cancels(market_, jobs_per_step);
  for (const Digest& digest : ended) credit(outbox, digest);
  has_more_ = std::ssize(ended) == jobs_per_step;
  is_done_ = !has_more_;
}

void LateCancels::credit(Outbox& outbox, const Digest& digest) {
  const auto cancels = journal_.take_cancels(digest);
  const auto cancel_of = [&](TaskIndex task) {
    const auto found = cancels.find(task);
    return found == cancels.end() ? Timestamp::max() : found->second;
  };
  std::map<TaskIndex, Excess> by_task;
  for (const auto& [task, meter] : journal_.meters(digest)) {
    const Timestamp cancel = std::min(cancel_of(task), cancel_of(whole_job));
    if (cancel == Timestamp::max() || meter.seconds <= 0) continue;
    const Timestamp cutoff = cancel + *std::ranges::max(slurms_lead_) + grace;
    const std::int64_t late =
        std::min((meter.until.value_or(cutoff) - cutoff).count(), meter.seconds);
    if (late <= 0) continue;
    Excess& excess = by_task[task];
    excess.amount += share_of(meter.total, late, meter.seconds);
    excess.from = std::min(excess.from, *meter.until - Seconds{late});
    excess.until = std::max(excess.until, *meter.until);
  }
  if (by_task.empty() || !is_on(Guard::late_cancel)) return;

  const std::string id = journal_.label(digest)->id;
  const auto last =
      journal_.records_of_job(market_, id, std::numeric_limits<std::int64_t>::max(), 1);
  UsageRecord like = intact(peek_usage(last.at(0)));
  if (like.request != digest) return;
  for (const auto& [task, excess] : by_task) {
    // The reference keeps a restored journal from giving it back again.
    const std::string reference = fmt::format("late-cancel-{}-{}", folder_name(id, digest), task);
    const Money amount = std::min(excess.amount, journal_.billed(digest).amount);
    if (amount <= Money{} || journal_.credit_named(market_, reference)) continue;
    if (like.task) like.task = task;
    like.start = excess.from;
    like.end = excess.until;
    like.period = period_at(like.start);
    outbox.credit(like, amount, {"the site stopped the job late after its cancel", reference},
                  like.period);
    journal_.add_audit({.at = clock_.now(),
                        .event = "late_cancel",
                        .tenant = like.tenant,
                        .job = id,
                        .detail = fmt::format("gave back {} for the time from {} on",
                                              to_string(amount), to_rfc3339(like.start))});
  }
}

}  // namespace spillway

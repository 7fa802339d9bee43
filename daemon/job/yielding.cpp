#include "daemon/job/yielding.hpp"

#include "daemon/job/guard.hpp"

namespace spillway {
namespace {

constexpr Seconds wrappers_turn{5};  // After the grace time.
// A need that could not be passed on for so long may be over. The next census tells.
constexpr Seconds request_lifetime{60};
// A run that outlasts its grace by more has not yielded when it was told to.
constexpr Seconds end_delay_max{120};

}  // namespace

std::optional<Act> press_yield(const Job& job, Run& run, const Controller& controller) {
  const Yield& yield = *run.yield();
  const Attempt& attempt = *job.find_attempt(run.token());
  const Seconds waited = controller.now - yield.since;
  if (!yield.is_warned && run.eviction() == Eviction::none && waited > request_lifetime) {
    run.call_off_yield();
    return std::nullopt;
  }
  // An older wrapper would die of the signal.
  const bool is_overdue =
      !attempt.grace || (yield.is_warned && waited >= *attempt.grace + wrappers_turn);
  if (is_overdue && run.eviction() == Eviction::none) run.evict(Eviction::yield);
  if (run.eviction() == Eviction::none) return Act::signal;
  return run.eviction() == Eviction::yield && job.request().spec.requeue ? Act::requeue
                                                                         : Act::cancel;
}

bool is_short_yield(const Job& job, const Run& run) {
  const Attempt* attempt = job.find_attempt(run.token());
  if (!attempt || !run.was_preempted() || !is_on(Guard::short_yield)) return false;
  const auto lasted = [&](std::int64_t seconds) { return Seconds{seconds - run.setup_seconds()}; };
  if (!run.yield()) return attempt->yields && lasted(run.seconds()) < least_charged_yield;
  return lasted(run.yield()->seconds) < least_charged_yield &&
         lasted(run.seconds()) <
             least_charged_yield + attempt->grace.value_or(Seconds{}) + end_delay_max;
}

}  // namespace spillway

#include "daemon/monitor/local_jobs.hpp"

#include <algorithm>
#include <ranges>

namespace spillway {
namespace {

constexpr Millis interval_min{1000};
constexpr Millis interval_max{60'000};
constexpr int interval_per_cost = 100;

}  // namespace

bool LocalJobs::is_needed() const {
  return std::ranges::any_of(
      std::views::values(site_.config.partitions),
      [](const Config::Partition& each) { return each.max_local_pending.has_value(); });
}

void LocalJobs::act() {
  is_counted_ &= is_needed();
  if (!is_needed() || !slurm_.answers() || clock_.ticks() < count_at_) return;
  count_at_ = Ticks::max();
  scheduler_.watch({.counts_local = true}, [this](Result<QueueView> view) {
    const Millis took = view ? view->took : Millis{};
    count_at_ = clock_.ticks() + std::clamp(took * interval_per_cost, interval_min, interval_max);
    if (!view) return;
    slurm_.local_pending = std::move(view->local_pending);
    is_counted_ = true;
  });
}

}  // namespace spillway

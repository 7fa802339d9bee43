#include "daemon/admission/open_times.hpp"

#include <algorithm>

namespace spillway {
namespace {

using std::chrono::days;

constexpr days horizon{16};
constexpr Seconds start_time{15};  // From the daemon's last look at a job to its start in Slurm.

std::vector<Opening> within_hours(const Config& config, const std::string& partition,
                                  Timestamp day) {
  const auto offered = config.partitions.find(partition);
  if (offered == config.partitions.end() || offered->second.hours.open.empty()) return {{day}};
  std::vector<Opening> openings;
  for (const auto& [from, until] :
       open_spans(offered->second.hours, config.site.time_zone, day, day + horizon))
    openings.push_back({from, until});
  return openings;
}

std::vector<Opening> without(const std::vector<Opening>& openings, const Maintenance& window) {
  std::vector<Opening> left;
  for (const Opening& each : openings) {
    if (each.from >= window.end || each.until.value_or(Timestamp::max()) <= window.start) {
      left.push_back(each);
      continue;
    }
    if (each.from < window.start) left.push_back({each.from, window.start, true});
    if (each.until.value_or(Timestamp::max()) > window.end)
      left.push_back({window.end, each.until, each.ends_in_maintenance});
  }
  return left;
}

}  // namespace

const std::vector<Opening>& OpenTimes::of(const std::string& partition, Timestamp now) const {
  const std::pair<std::int64_t, Timestamp> current{live_config_.terms_version(),
                                                   std::chrono::floor<days>(now)};
  if (std::exchange(known_for_, current) != current) known_.clear();
  const auto [known, is_new] = known_.try_emplace(partition);
  if (is_new) {
    const Config& config = live_config_.site().config;
    known->second = within_hours(config, partition, current.second);
    for (const Maintenance& window : config.maintenance)
      known->second = without(known->second, window);
  }
  return known->second;
}

std::optional<Opening> OpenTimes::first_for(const std::string& partition, Seconds walltime,
                                            Timestamp now) const {
  const auto& openings = of(partition, now);
  const auto found = std::ranges::find_if(openings, [&](const Opening& each) {
    return !each.until || std::max(each.from, now) + start_time + walltime <= *each.until;
  });
  return found == openings.end() ? std::nullopt : std::optional{*found};
}

}  // namespace spillway

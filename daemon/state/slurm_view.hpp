// What the daemon knows of Slurm as a whole. The queue's poller keeps it current.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/ports/scheduler.hpp"
#include "daemon/job/controller.hpp"
#include "daemon/state/outage.hpp"

namespace spillway {

struct SlurmView {
  [[nodiscard]] bool answers() const { return controller && !outage.active(); }

  // By the controller's clock, once it has answered.
  [[nodiscard]] Timestamp time_at(Ticks ticks) const {
    return controller->now + std::chrono::floor<Seconds>(ticks - viewed_at);
  }

  [[nodiscard]] PartitionCensus census_of(const std::string& partition) const {
    return census && census->contains(partition) ? census->at(partition) : PartitionCensus{};
  }

  // A controller can list its jobs while a lock holds up every submit. A survey needs that lock
  // too, so after a submit or survey has failed, only a survey ends the outage.
  void stalled(const Error& error, Ticks now) {
    outage.failed(error, now);
    survey_owed = true;
  }

  Outage outage{"Slurm", Seconds{5}};
  std::int64_t next_view = 0;    // The number of the next view of the queue to be asked for.
  std::int64_t last_view = -1;   // Of the latest that was taken.
  std::int64_t last_sweep = -1;  // Of the latest that listed the jobs of all tenants.
  bool view_wanted = false;
  bool sweep_wanted = false;
  bool survey_owed = false;

  // From the latest view.
  std::optional<Controller> controller;
  Ticks viewed_at{};
  std::string cluster;

  std::optional<std::map<std::string, PartitionCensus>> census;  // The latest.
  std::int64_t next_census = 0;                                  // Numbered as views are.
  std::int64_t last_census = -1;
  bool is_census_dear = false;  // It takes half of our share of the controller's time.

  // From the latest survey.
  std::vector<Partition> partitions;
  bool gives_grace = false;
  PortRange srun_ports;
};

}  // namespace spillway

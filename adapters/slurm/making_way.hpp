// Which of the market's runs keep local jobs waiting, and which of them should make way.
#pragma once

#include <functional>

#include "adapters/slurm/placement.hpp"
#include "core/base/time.hpp"

namespace spillway::slurm {

using RunIndex = std::size_t;

struct MarketRun {
  Holding holding;
  std::int64_t work = 0;  // The CPU-seconds that it would lose.
  bool may_yield = false;
  bool is_leaving = false;
  bool is_head = false;  // Of a workflow.
};

struct LocalJob {
  Ask ask;
  std::vector<NodeIndex> nodes;  // All that it could use, in order.
  Timestamp latest_end;          // If it started now.
  // What Slurm's backfill has planned for it.
  std::optional<Timestamp> planned_start;
  std::vector<NodeIndex> planned_nodes;
  bool is_passed_over = false;  // Backfill has seen it, and keeps no nodes for it.
  std::function<bool(RunIndex)> preempts = [](RunIndex) { return false; };  // By Slurm's own hand.
};

struct Prospect {
  bool fits_now = false;
  std::optional<RunIndex> blocker;  // A run in its way, if it would fit but for the market.
  std::vector<RunIndex> victims;
};

// Takes the waiting jobs one by one, in Slurm's order. Each keeps the room that it would get.
class WayMaker {
 public:
  // `free` is the room as it is, with the runs' holdings taken.
  WayMaker(std::vector<NodeSize> sizes, Room free, std::vector<MarketRun> runs);

  [[nodiscard]] bool could_ever_fit(const LocalJob& job) const;
  [[nodiscard]] bool needs_a_head_gone(const LocalJob& job) const;
  Prospect next(const LocalJob& job, bool may_claim);

 private:
  using Runs = std::vector<RunIndex>;

  [[nodiscard]] std::vector<NodeIndex> open_nodes(const LocalJob& job) const;
  void keep_nodes_for(const LocalJob& job);
  [[nodiscard]] Runs runs_on(std::span<const NodeIndex> nodes) const;
  Runs claim(const LocalJob& job, std::span<const NodeIndex> nodes);

  std::vector<NodeSize> sizes_;
  std::vector<MarketRun> runs_;
  std::vector<Runs> runs_by_node_;
  Room empty_;
  Room beside_heads_;
  Room as_it_is_;
  Room without_market_;
  Room planned_;  // Without the runs that are leaving.
  // From when each node is kept for a job that must wait anyway. Only what ends by then may pass.
  std::vector<Timestamp> kept_from_;
};

}  // namespace spillway::slurm

#include "adapters/slurm/making_way.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace spillway::slurm {
namespace {

using Runs = std::vector<RunIndex>;

// For one job, how many nodes the search for the very best choice may look at.
constexpr std::int64_t looks_max = 100'000;

// Finds the fewest runs whose end lets a job fit, and of such sets the one that loses least work.
// It leaves the room as it was.
class Search {
 public:
  Search(const Ask& ask, std::span<const NodeIndex> nodes, std::span<const NodeSize> sizes,
         std::span<const MarketRun> runs, Room& room)
      : ask_(ask), nodes_(nodes), sizes_(sizes), runs_(runs), room_(room) {}

  Runs best_of(Runs candidates) {
    if (!fits_without(candidates)) return {};
    std::ranges::stable_sort(candidates, {}, [&](RunIndex run) { return runs_[run].work; });
    best_ = spare_from_the_end(candidates);
    consider(spare_from_the_end(node_by_node(candidates)));
    Runs by_size = candidates;
    std::ranges::stable_sort(by_size, std::greater{}, [&](RunIndex run) { return cpus_of(run); });
    consider(spare_from_the_end(by_size));
    for (std::size_t count = 1; count <= best_.size() && looks_ < looks_max; ++count)
      try_all(candidates, count);
    return best_;
  }

 private:
  [[nodiscard]] std::int64_t cpus_of(RunIndex run) const {
    std::int64_t cpus = 0;
    for (const auto& [node, held] : runs_[run].holding) cpus += held.cpus;
    return cpus;
  }

  [[nodiscard]] std::pair<std::size_t, std::int64_t> cost_of(const Runs& some) const {
    std::int64_t work = 0;
    for (const RunIndex run : some) work += runs_[run].work;
    return {some.size(), work};
  }

  void consider(Runs some) {
    if (cost_of(some) < cost_of(best_)) best_ = std::move(some);
  }

  [[nodiscard]] bool fits() const { return place(ask_, nodes_, sizes_, room_).has_value(); }

  bool fits_without(const Runs& some) {
    for (const RunIndex run : some) give_back(room_, runs_[run].holding);
    const bool fit = fits();
    for (const RunIndex run : some) take(room_, runs_[run].holding);
    return fit;
  }

  // The shortest start of the list that will do, less each run that the others make needless.
  Runs spare_from_the_end(Runs line) {
    std::size_t too_few = 0;
    while (line.size() - too_few > 1) {
      const std::size_t half = (too_few + line.size()) / 2;
      Runs start{line.begin(), line.begin() + static_cast<std::ptrdiff_t>(half)};
      fits_without(start) ? static_cast<void>(line = std::move(start))
                          : static_cast<void>(too_few = half);
    }
    Runs needed;
    for (const RunIndex run : line) give_back(room_, runs_[run].holding);
    for (; !line.empty(); line.pop_back()) {
      take(room_, runs_[line.back()].holding);
      if (fits()) continue;
      give_back(room_, runs_[line.back()].holding);
      needed.push_back(line.back());
    }
    for (const RunIndex run : needed) take(room_, runs_[run].holding);
    return needed;
  }

  // First the runs of the node that is cheapest to clear.
  [[nodiscard]] Runs node_by_node(const Runs& candidates) const {
    std::map<NodeIndex, Runs> by_node;
    for (const RunIndex run : candidates) {
      for (const auto& [node, held] : runs_[run].holding) by_node[node].push_back(run);
    }
    std::multimap<std::pair<std::size_t, std::int64_t>, const Runs*> by_cost;
    for (const auto& [node, some] : by_node) by_cost.emplace(cost_of(some), &some);
    Runs line;
    std::set<RunIndex> listed;
    for (const auto& [cost, some] : by_cost) {
      std::ranges::copy_if(*some, std::back_inserter(line),
                           [&](RunIndex run) { return listed.insert(run).second; });
    }
    return line;
  }

  void try_all(const Runs& candidates, std::size_t count) {
    std::vector<char> is_in(candidates.size());
    std::ranges::fill_n(is_in.begin(), static_cast<std::ptrdiff_t>(count), 1);
    for (bool more = true; more && looks_ < looks_max;
         more = std::ranges::prev_permutation(is_in).found) {
      Runs some;
      for (std::size_t at = 0; at < candidates.size(); ++at) {
        if (is_in[at] != 0) some.push_back(candidates[at]);
      }
      looks_ += std::ssize(nodes_) + std::ssize(candidates);
      if (cost_of(some) < cost_of(best_) && fits_without(some)) best_ = std::move(some);
    }
  }

  const Ask& ask_;
  std::span<const NodeIndex> nodes_;
  std::span<const NodeSize> sizes_;
  std::span<const MarketRun> runs_;
  Room& room_;
  Runs best_;
  std::int64_t looks_ = 0;
};

}  // namespace

WayMaker::WayMaker(std::vector<NodeSize> sizes, Room free, std::vector<MarketRun> runs)
    : sizes_(std::move(sizes)),
      runs_(std::move(runs)),
      runs_by_node_(sizes_.size()),
      as_it_is_(std::move(free)),
      without_market_(as_it_is_),
      planned_(as_it_is_),
      kept_from_(sizes_.size(), Timestamp::max()) {
  for (const NodeSize& size : sizes_) empty_.push_back(size.whole);
  beside_heads_ = empty_;
  for (RunIndex run = 0; run < runs_.size(); ++run) {
    const Holding& holding = runs_[run].holding;
    give_back(without_market_, holding);
    if (runs_[run].is_leaving) give_back(planned_, holding);
    if (runs_[run].is_head) take(beside_heads_, holding);
    for (const auto& [node, held] : holding) runs_by_node_.at(node).push_back(run);
  }
}

bool WayMaker::could_ever_fit(const LocalJob& job) const {
  return place(job.ask, job.nodes, sizes_, empty_).has_value();
}

bool WayMaker::needs_a_head_gone(const LocalJob& job) const {
  return !place(job.ask, job.nodes, sizes_, beside_heads_);
}

std::vector<NodeIndex> WayMaker::open_nodes(const LocalJob& job) const {
  std::vector<NodeIndex> nodes;
  std::ranges::copy_if(job.nodes, std::back_inserter(nodes),
                       [&](NodeIndex node) { return job.latest_end <= kept_from_.at(node); });
  return nodes;
}

void WayMaker::keep_nodes_for(const LocalJob& job) {
  for (const NodeIndex node : job.planned_nodes.empty() ? job.nodes : job.planned_nodes)
    kept_from_.at(node) = std::min(kept_from_.at(node), job.planned_start.value_or(Timestamp{}));
}

WayMaker::Runs WayMaker::runs_on(std::span<const NodeIndex> nodes) const {
  std::set<RunIndex> found;
  for (const NodeIndex node : nodes)
    found.insert(runs_by_node_.at(node).begin(), runs_by_node_.at(node).end());
  return {found.begin(), found.end()};
}

WayMaker::Runs WayMaker::claim(const LocalJob& job, std::span<const NodeIndex> nodes) {
  Runs left_to_slurm;
  Runs candidates;
  for (const RunIndex run : runs_on(nodes)) {
    if (runs_[run].is_leaving) continue;
    if (job.preempts(run)) {
      left_to_slurm.push_back(run);
    } else if (runs_[run].may_yield) {
      candidates.push_back(run);
    }
  }
  for (const RunIndex run : left_to_slurm) give_back(planned_, runs_[run].holding);
  Runs victims;
  if (!place(job.ask, nodes, sizes_, planned_))
    victims = Search{job.ask, nodes, sizes_, runs_, planned_}.best_of(std::move(candidates));
  for (const RunIndex run : victims) {
    runs_[run].is_leaving = true;
    give_back(planned_, runs_[run].holding);
  }
  if (const auto held = place(job.ask, nodes, sizes_, planned_)) take(planned_, *held);
  for (const RunIndex run : left_to_slurm) take(planned_, runs_[run].holding);
  return victims;
}

Prospect WayMaker::next(const LocalJob& job, bool may_claim) {
  const std::vector<NodeIndex> open = open_nodes(job);
  const auto ideal = place(job.ask, open, sizes_, without_market_);
  if (!ideal) {
    if (!job.is_passed_over) keep_nodes_for(job);
    return {};
  }
  take(without_market_, *ideal);

  Prospect prospect;
  if (const auto held = place(job.ask, open, sizes_, as_it_is_)) {
    take(as_it_is_, *held);
    prospect.fits_now = true;
  } else if (const Runs in_the_way = runs_on(open); !in_the_way.empty()) {
    prospect.blocker = in_the_way.front();
  }
  if (may_claim) prospect.victims = claim(job, open);
  if (!prospect.victims.empty()) prospect.blocker = prospect.victims.front();
  return prospect;
}

}  // namespace spillway::slurm

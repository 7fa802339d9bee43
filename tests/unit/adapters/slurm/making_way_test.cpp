#include "adapters/slurm/making_way.hpp"

#include <random>

#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

using namespace slurm;
using Runs = std::vector<RunIndex>;

const Timestamp noon = from_unix(1'800'000'000);

// Nodes of 8 CPUs in cores of 2, 1000 MiB and 2 GPUs.
struct Hall {
  explicit Hall(std::size_t nodes)
      : sizes(nodes, {{1, 8, 1000, {{"t4", 2}}}, 2}), free(nodes, sizes.front().whole) {}

  void local(NodeIndex node, std::int64_t cpus) { take(free, {{node, {.cpus = cpus}}}); }
  void market(Holding holding, std::int64_t work) {
    take(free, holding);
    runs.push_back({.holding = std::move(holding), .work = work, .may_yield = true});
  }
  void market(NodeIndex node, std::int64_t cpus, std::int64_t work) {
    market({{node, {.cpus = cpus}}}, work);
  }

  [[nodiscard]] LocalJob job(Ask ask) const {
    LocalJob made{.ask = std::move(ask), .latest_end = noon};
    for (NodeIndex node = 0; node < sizes.size(); ++node) made.nodes.push_back(node);
    return made;
  }
  [[nodiscard]] WayMaker way() const { return {sizes, free, runs}; }
  [[nodiscard]] Runs victims(Ask ask) const {
    Runs found = way().next(job(std::move(ask)), true).victims;
    std::ranges::sort(found);
    return found;
  }

  std::vector<NodeSize> sizes;
  Room free;
  std::vector<MarketRun> runs;
};

Ask one_node(std::int64_t cpus) { return {.nodes_max = 1, .cpus = cpus}; }

}  // namespace

TEST_CASE("A job for which backfill keeps no nodes holds up none behind it") {
  Hall hall{2};
  hall.local(0, 8);
  hall.market(1, 8, 10);
  for (const bool is_passed_over : {false, true}) {
    WayMaker way = hall.way();
    LocalJob large = hall.job({.nodes_min = 2, .cpus = 16});
    large.is_passed_over = is_passed_over;
    CHECK(way.next(large, true).victims.empty());
    CHECK(way.next(hall.job(one_node(2)), true).victims.size() == (is_passed_over ? 1 : 0));
  }
}

TEST_CASE("The fewest runs make way, and of those the ones that lose least") {
  Hall hall{2};
  hall.market(0, 8, 9000);
  hall.market(1, 2, 10);
  hall.market(1, 2, 5);
  hall.market(1, 4, 500);
  CHECK(hall.victims(one_node(2)) == Runs{2});
  CHECK(hall.victims(one_node(4)) == Runs{3});
  CHECK(hall.victims(one_node(6)) == Runs{0});
  CHECK(hall.victims({.cpus = 10}) == Runs{0, 2});
  CHECK(hall.victims({.nodes_min = 2, .cpus = 2, .is_exclusive = true}) == Runs{0, 1, 2, 3});
  CHECK(hall.victims({.required = {1}, .nodes_max = 1, .cpus = 6}) == Runs{2, 3});
}

TEST_CASE("A run that holds the memory or the GPUs goes, not one that loses less") {
  Hall hall{1};
  hall.market({{0, {.cpus = 2, .memory_mib = 900}}}, 100);
  hall.market({{0, {.cpus = 2, .gpus = {{"t4", 2}}}}}, 100);
  hall.market(0, 2, 1);
  CHECK(hall.victims({.node_memory_mib = 200}) == Runs{0});
  CHECK(hall.victims({.cpus = 2, .task_cpus = 2, .node_cpus_min = 2, .cpu_memory_mib = 100}) ==
        Runs{0});
  CHECK(hall.victims({.gpus = 1, .node_gpus_min = 1}) == Runs{1});
  CHECK(hall.victims({.gpu_type = "a100", .gpus = 1, .node_gpus_min = 1}).empty());
  CHECK(hall.victims({.cpus = 2, .uses_whole_cores = true}) == Runs{2});
}

TEST_CASE("Nothing more yields where room is coming, or where it would not help") {
  Hall hall{2};
  hall.local(0, 8);
  hall.market(1, 4, 1);
  hall.market(1, 4, 2);
  CHECK(hall.victims({.cpus = 10}).empty());
  LocalJob preempting = hall.job(one_node(4));
  preempting.preempts = [](RunIndex) { return true; };
  CHECK(hall.way().next(preempting, true).victims.empty());

  hall.runs[1].is_leaving = true;
  WayMaker way = hall.way();
  const Prospect first = way.next(hall.job(one_node(4)), true);
  CHECK((first.blocker && first.victims.empty()));
  CHECK(way.next(hall.job(one_node(4)), true).victims == Runs{0});
  CHECK_FALSE(way.next(hall.job(one_node(4)), true).blocker);

  hall.runs[0].may_yield = false;
  const Prospect stuck = hall.way().next(hall.job(one_node(8)), true);
  CHECK((stuck.blocker && stuck.victims.empty()));
}

TEST_CASE("Behind a job that must wait anyway, only one that Slurm would backfill gets room") {
  Hall hall{2};
  hall.local(0, 8);
  hall.market(1, 8, 1);
  LocalJob wide = hall.job({.cpus = 16});
  const auto margin = GENERATE(std::optional<int>{}, std::optional{-1}, std::optional{0});
  if (margin) wide.planned_start = noon + Seconds{*margin};
  WayMaker way = hall.way();
  CHECK_FALSE(way.next(wide, true).blocker);
  CHECK(way.next(hall.job(one_node(2)), true).victims.size() == (margin == 0 ? 1 : 0));
}

TEST_CASE("On small clusters the choice is the best of all that would do") {
  std::mt19937 random{GENERATE(range(0U, 300U))};
  const auto pick = [&](std::int64_t most) {
    return std::uniform_int_distribution<std::int64_t>{1, most}(random);
  };
  Hall hall{3};
  for (NodeIndex node = 0; node < 3; ++node) {
    while (hall.free[node].cpus > 0) {
      const std::int64_t cpus = 2 * pick(hall.free[node].cpus / 2);
      pick(4) == 1 ? hall.local(node, cpus) : hall.market(node, cpus, pick(1000));
    }
  }
  const Ask ask{.nodes_max = pick(3), .cpus = pick(16)};
  const auto cost_of = [&](const Runs& some) {
    std::int64_t work = 0;
    for (const RunIndex run : some) work += hall.runs[run].work;
    return std::pair{some.size(), work};
  };
  std::optional<Runs> best;
  for (unsigned subset = 1; subset < 1U << hall.runs.size(); ++subset) {
    Room room = hall.free;
    Runs some;
    for (RunIndex run = 0; run < hall.runs.size(); ++run) {
      if ((subset >> run & 1U) != 0) give_back(room, hall.runs[some.emplace_back(run)].holding);
    }
    if (place(ask, hall.job(ask).nodes, hall.sizes, room) &&
        (!best || cost_of(some) < cost_of(*best)))
      best = some;
  }
  CHECK(cost_of(hall.victims(ask)) == cost_of(best.value_or(Runs{})));
}

TEST_CASE("On a large cluster a wide job clears the nodes that hold fewest runs") {
  Hall hall{400};
  for (NodeIndex node = 0; node < 400; ++node) {
    const std::int64_t runs = node % 2 == 0 ? 4 : 1;
    for (std::int64_t count = 0; count < runs; ++count)
      hall.market(node, 8 / runs, runs == 1 ? 1000 : 1);
  }
  CHECK(hall.victims({.nodes_min = 50, .cpus = 50, .is_exclusive = true}).size() == 50);
}

}  // namespace spillway::test

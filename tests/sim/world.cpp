#include "tests/sim/world.hpp"

namespace spillway::sim {
namespace {

SlurmSetup pick_setup(Timeline& chances) {
  SlurmSetup setup{
      .has_accounting = chances.chance(70),
      .nodes_answer = chances.chance(80),
      .prolog = chances.chance(70) ? Prolog::none : static_cast<Prolog>(chances.pick(1, 3)),
      .preempts = chances.chance(30),
      .has_gpus = chances.chance(20),
      .min_job_age = Seconds{chances.chance(50) ? 300 : chances.pick(5, 30)},
      .over_time = Seconds{chances.chance(20) ? 1800 : 0},
      .running_max = chances.pick(2, 8),
      .took = chances.millis(5, 100),
      .policy = static_cast<LocalJobsPolicy>(chances.pick(0, 2)),
      .grace = Seconds{chances.pick(1, 30)}};
  if (setup.has_gpus)
    setup.unpriced_gpus_from = chances.chance(50) ? Ticks{} : chances.seconds(1, 60);
  return setup;
}

}  // namespace

World::World(Timeline& its_timeline, std::string name)
    : timeline(its_timeline), site(std::move(name)), slurm(pick_setup(timeline)) {}

}  // namespace spillway::sim

#include "tests/sim/world.hpp"

#include <fmt/core.h>

namespace spillway::sim {
namespace {

SlurmSetup pick_setup(World& world) {
  SlurmSetup setup{
      .has_accounting = world.chance(70),
      .nodes_answer = world.chance(80),
      .prolog = world.chance(70) ? Prolog::none : static_cast<Prolog>(world.pick(1, 3)),
      .preempts = world.chance(30),
      .has_gpus = world.chance(20),
      .min_job_age = Seconds{world.chance(50) ? 300 : world.pick(5, 30)},
      .over_time = Seconds{world.chance(20) ? 1800 : 0},
      .running_max = world.pick(2, 8),
      .took = world.millis(5, 100),
      .policy = static_cast<LocalJobsPolicy>(world.pick(0, 2)),
      .grace = Seconds{world.pick(1, 30)}};
  if (setup.has_gpus) setup.unpriced_gpus_from = world.chance(50) ? Ticks{} : world.seconds(1, 60);
  return setup;
}

}  // namespace

void Trouble::begin(Millis length) {
  if (until_ < world_.ticks()) since_ = world_.ticks();
  until_ = std::max(until_, world_.ticks() + length);
  times_.add(world_.now(), world_.time_at(until_));
}

Millis Trouble::lasted() const { return *this ? world_.ticks() - since_ : Millis{}; }

Millis Trouble::left() const { return std::max(until_ - world_.ticks(), Millis{}); }

// Most seeds run across the end of a month.
World::World(std::uint64_t seed, bool verbose)
    : random_(seed),
      verbose_(verbose),
      epoch(parse_rfc3339("2027-02-01T00:00:00Z").value() - Seconds{pick(0, 200)}),
      slurm(pick_setup(*this)),
      site_timeout(chance(6) ? Seconds{60} : std::chrono::days{7}) {}

void World::note(const std::string& what, const std::string& detail) {
  ++tally[what];
  if (verbose_) {
    fmt::print(stderr, "{:>5}.{:03} s  {} {}\n", ticks_.count() / 1000, ticks_.count() % 1000, what,
               detail);
  }
}

}  // namespace spillway::sim

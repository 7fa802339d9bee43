// simulate [--first SEED] [--seeds COUNT] [--threads COUNT] [--mutant NAME] [--replay SEED]
//
// Exits 0 if every seed keeps every promise. With a mutant, it exits 0 only if some seed breaks
// one.
#include <fmt/core.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "adapters/log/log.hpp"
#include "core/base/text.hpp"
#include "tests/sim/scenario.hpp"

namespace spillway::sim {
namespace {

constexpr std::int64_t failures_max = 25;

struct Options {
  std::int64_t first = 1;
  std::int64_t seeds = 1000;
  std::int64_t threads = std::thread::hardware_concurrency();
  Mutant mutant = Mutant::none;
  bool replay = false;
};

std::optional<Options> read_options(const std::vector<std::string>& given) {
  Options options;
  if (given.size() % 2 != 0) return std::nullopt;
  for (std::size_t at = 0; at < given.size(); at += 2) {
    const std::string& name = given[at];
    const auto number = parse_integer(given[at + 1]);
    const auto mutant = from_name<Mutant>(given[at + 1]);
    if (name == "--mutant" && mutant) {
      options.mutant = *mutant;
    } else if (name == "--first" && number) {
      options.first = *number;
    } else if (name == "--seeds" && number > 0) {
      options.seeds = *number;
    } else if (name == "--threads" && number > 0) {
      options.threads = *number;
    } else if (name == "--replay" && number) {
      options = {.first = *number, .seeds = 1, .mutant = options.mutant, .replay = true};
    } else {
      return std::nullopt;
    }
  }
  return options;
}

void play(World& world) try {
  // Most scenarios run across the end of a month.
  world.epoch = parse_rfc3339("2027-02-01T00:00:00Z").value() - Seconds{world.pick(0, 200)};
  Scenario{world}.run();
} catch (const std::exception& exception) {
  world.require(false, fmt::format("an exception escaped: {}", exception.what()));
}

int run(const Options& options) {
  log::set_level(options.replay ? log::Level::debug : log::Level::off);
  const std::int64_t stop_at = options.mutant == Mutant::none ? failures_max : 1;
  std::atomic<std::int64_t> next = options.first;
  std::atomic<std::int64_t> failed = 0;
  std::mutex mutex;
  std::map<std::string, std::int64_t> tally;

  const auto work = [&] {
    for (auto seed = next++; seed < options.first + options.seeds && failed < stop_at;
         seed = next++) {
      World world{static_cast<std::uint64_t>(seed), options.mutant, options.replay};
      play(world);
      const std::scoped_lock lock(mutex);
      ++tally["seeds"];
      for (const auto& [what, count] : world.tally) tally[what] += count;
      if (world.violations.empty()) continue;
      ++failed;
      fmt::print("seed {0}: {1}\n  replay it with: simulate --mutant {2} --replay {0}\n", seed,
                 world.violations.front(), name_of(options.mutant));
      std::fflush(stdout);
    }
  };
  {
    std::vector<std::jthread> threads(static_cast<std::size_t>(options.threads));
    for (std::jthread& thread : threads) thread = std::jthread{work};
  }

  if (options.mutant != Mutant::none) {
    fmt::print("the mutant {} was {} in {} seeds\n", name_of(options.mutant),
               failed > 0 ? "caught" : "NOT caught", tally["seeds"]);
    return failed > 0 ? 0 : 1;
  }
  for (const auto& [what, count] : tally) fmt::print("{:>10}  {}\n", count, what);
  fmt::print("{} of {} seeds broke a promise\n", failed.load(), tally["seeds"]);
  return failed > 0 ? 1 : 0;
}

}  // namespace
}  // namespace spillway::sim

int main(int argc, char** argv) try {
  if (const auto options = spillway::sim::read_options({argv + 1, argv + argc})) {
    return spillway::sim::run(*options);
  }
  std::fputs(
      "usage: simulate [--first SEED] [--seeds COUNT] [--threads COUNT] [--replay SEED]\n"
      "                [--mutant no-claims|no-token-check|split-outbox]\n",
      stderr);
  return 2;
} catch (const std::exception& exception) {
  std::fputs(exception.what(), stderr);
  return 1;
}

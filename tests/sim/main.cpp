// Exits 0 if every seed keeps every promise. With a mutant, it exits 0 only if some seed breaks the
// promise that the mutant's guard keeps.
#include <fmt/format.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "adapters/log/log.hpp"
#include "core/base/text.hpp"
#include "tests/sim/mutants.hpp"
#include "tests/sim/scenario.hpp"
#include "tests/sim/story.hpp"

namespace spillway::sim {
namespace {

struct Options {
  std::int64_t first = 1;
  std::int64_t seeds = 1000;
  std::int64_t threads = std::thread::hardware_concurrency();
  std::int64_t failures_max = 25;
  std::optional<Guard> mutant;
  bool replay = false;
};

std::optional<Options> read_options(const std::vector<std::string>& given) {
  Options options;
  if (given.size() % 2 != 0) return std::nullopt;
  for (std::size_t at = 0; at < given.size(); at += 2) {
    const std::string& name = given[at];
    const auto number = parse_integer(given[at + 1]);
    const auto mutant = from_name<Guard>(given[at + 1]);
    if (name == "--mutant" && mutant) {
      options.mutant = mutant;
      options.failures_max = 1;
    } else if (name == "--first" && number) {
      options.first = *number;
    } else if (name == "--seeds" && number > 0) {
      options.seeds = *number;
    } else if (name == "--threads" && number > 0) {
      options.threads = *number;
    } else if (name == "--stop-after" && number > 0) {
      options.failures_max = *number;
    } else if (name == "--replay" && number) {
      options = {.first = *number, .seeds = 1, .mutant = options.mutant, .replay = true};
    } else {
      return std::nullopt;
    }
  }
  return options;
}

void play(Scenario& scenario, Findings& findings) try {
  scenario.run();
} catch (const std::exception& exception) {
  findings.require(Promise::true_state, false,
                   fmt::format("an exception escaped: {}", exception.what()));
}

// Of all seeds so far.
class Totals {
 public:
  explicit Totals(const Options& options) : options_(options) {}

  [[nodiscard]] bool is_enough() const { return failed_ >= options_.failures_max; }

  void add(std::int64_t seed, const Timeline& timeline, const Scenario& scenario) {
    const std::scoped_lock lock(mutex_);
    ++seeds_;
    for (const auto& [what, count] : timeline.tally) events_[what] += count;
    for (const auto& [limit, promise, job] : timeline.findings.exceptions) {
      ++exceptions_[limit][promise];
      if (options_.replay) fmt::print("job {} needed {}\n", job, name_of(limit));
    }
    bool is_first = true;
    for (const Violation& violation : timeline.findings.violations) {
      if (options_.mutant && violation.promise != promise_kept_by(*options_.mutant)) continue;
      if (is_first || options_.replay) print(seed, scenario, violation);
      failed_ += std::exchange(is_first, false) ? 1 : 0;
    }
  }

  [[nodiscard]] int conclude() const {
    if (options_.mutant) {
      fmt::print("the mutant {} was {} in {} seeds\n", name_of(*options_.mutant),
                 failed_ > 0 ? "caught" : "NOT caught", seeds_);
      return failed_ > 0 ? 0 : 1;
    }
    if (!options_.replay) print_counts();
    fmt::print("{} of {} seeds broke a promise\n", failed_.load(), seeds_);
    return failed_ > 0 ? 1 : 0;
  }

 private:
  void print(std::int64_t seed, const Scenario& scenario, const Violation& violation) const {
    fmt::print("seed {} breaks \"{}\": {}{}\n", seed, name_of(violation.promise),
               violation.job.empty() ? "" : "job " + violation.job + " ", violation.what);
    for (const SiteHost& host : scenario.sites) {
      fmt::print("At {}, {}\n", host.world.site, story_of(host.world));
      for (const auto& [digest, job] : host.world.jobs) {
        if (job.id == violation.job) fmt::print("{}", story_of(host.world, job));
      }
    }
    const auto mutant =
        options_.mutant ? fmt::format(" --mutant {}", name_of(*options_.mutant)) : "";
    if (!options_.replay) fmt::print("replay it with: simulate{} --replay {}\n\n", mutant, seed);
    std::fflush(stdout);
  }

  void print_counts() const {
    for (const auto& [what, count] : events_) fmt::print("{:>10}  {}\n", count, what);
    fmt::print("\nExceptions, each for one job and one promise:\n");
    for (std::size_t each = 0; each < names_of(KnownLimit{}).size(); ++each) {
      const auto limit = static_cast<KnownLimit>(each);
      fmt::print("{}\n", name_of(limit));
      if (!exceptions_.contains(limit)) {
        fmt::print("{:>10}\n", 0);
        continue;
      }
      for (const auto& [promise, count] : exceptions_.at(limit))
        fmt::print("{:>10}  from \"{}\"\n", count, name_of(promise));
    }
  }

  const Options& options_;
  std::mutex mutex_;
  std::int64_t seeds_ = 0;
  std::atomic<std::int64_t> failed_ = 0;
  std::map<std::string, std::int64_t> events_;
  std::map<KnownLimit, std::map<Promise, std::int64_t>> exceptions_;
};

int run(const Options& options) {
  log::set_level(options.replay ? log::Level::debug : log::Level::off);
  if (options.mutant) switch_off(*options.mutant);
  std::atomic<std::int64_t> next = options.first;
  Totals totals{options};
  const auto work = [&] {
    for (auto seed = next++; seed < options.first + options.seeds && !totals.is_enough();
         seed = next++) {
      Timeline timeline{static_cast<std::uint64_t>(seed), options.replay};
      Scenario scenario{timeline};
      play(scenario, timeline.findings);
      totals.add(seed, timeline, scenario);
    }
  };
  {
    std::vector<std::jthread> threads(static_cast<std::size_t>(options.threads));
    for (std::jthread& thread : threads) thread = std::jthread{work};
  }
  return totals.conclude();
}

}  // namespace
}  // namespace spillway::sim

int main(int argc, char** argv) try {
  if (const auto options = spillway::sim::read_options({argv + 1, argv + argc})) {
    return spillway::sim::run(*options);
  }
  fmt::print(stderr,
             "usage: simulate [--first SEED] [--seeds COUNT] [--threads COUNT]\n"
             "                [--stop-after FAILURES] [--mutant GUARD] [--replay SEED]\n"
             "guards: {}\n",
             fmt::join(names_of(spillway::Guard{}), " "));
  return 2;
} catch (const std::exception& exception) {
  std::fputs(exception.what(), stderr);
  return 1;
}

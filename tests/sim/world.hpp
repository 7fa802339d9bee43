// Simulated time and chance, the kind of site that a seed has, and all that happened in it.
#pragma once

#include <functional>
#include <list>
#include <random>

#include "config/config.hpp"
#include "tests/sim/findings.hpp"
#include "tests/sim/truth.hpp"

namespace spillway::sim {

class World;

// Something that is wrong now and then, and when it was.
class Trouble {
 public:
  explicit Trouble(const World& world) : world_(world) {}
  void begin(Millis length);
  [[nodiscard]] Millis left() const;
  [[nodiscard]] Millis lasted() const;  // Without a break, up to now.
  explicit operator bool() const { return left() > Millis{}; }
  [[nodiscard]] const Intervals& times() const { return times_; }

 private:
  const World& world_;
  Ticks since_{};
  Ticks until_{};
  Intervals times_;
};

// A node's prolog shows in the job's record only with PrologFlags=Alloc.
enum class Prolog { none, controllers, nodes_shown, nodes_hidden };
constexpr auto names_of(Prolog) { return words("no", "the controller's", "a shown", "a hidden"); }

inline constexpr std::int64_t batch_start_timeout = 10;
inline constexpr std::int64_t killed_by_term = 143;
inline const std::string priced_gpu = "a100";
inline const std::string unpriced_gpu = "t4";

// How the seed's Slurm is set up.
struct SlurmSetup {
  bool has_accounting = false;
  bool nodes_answer = false;  // Under JWT they do not.
  Prolog prolog = Prolog::none;
  bool preempts = false;  // It says so. Any other may still be made to.
  bool has_gpus = false;
  Ticks unpriced_gpus_from = Ticks::max();
  Seconds min_job_age{};
  Seconds over_time{};
  std::int64_t running_max = 0;
  Millis took{};                                    // To answer a view.
  LocalJobsPolicy policy = LocalJobsPolicy::equal;  // This and the next are the daemon's settings.
  Seconds grace{};

  // Three of the daemon's looks, and a call.
  [[nodiscard]] Seconds lag() const {
    return std::chrono::ceil<Seconds>(3 * std::max(took * 50, Millis{500})) + Seconds{2};
  }
};

class World {
  std::mt19937_64 random_;
  bool verbose_;
  Ticks ticks_{};
  std::multimap<Ticks, std::function<void()>> events_;

 public:
  World(std::uint64_t seed, bool verbose);

  // From `least` to `most`. The standard distributions differ between libraries, so a seed would
  // not.
  std::int64_t pick(std::int64_t least, std::int64_t most) {
    return least +
           static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(most - least + 1));
  }
  bool chance(std::int64_t percent) { return pick(1, 100) <= percent; }
  Millis millis(std::int64_t least, std::int64_t most) { return Millis{pick(least, most)}; }
  Millis seconds(std::int64_t least, std::int64_t most) {
    return millis(least * 1000, most * 1000);
  }
  std::string token() { return std::to_string(random_()).substr(0, 16); }

  void after(Millis delay, std::function<void()> event) {
    events_.emplace(ticks_ + delay, std::move(event));
  }
  void run_next() {
    auto next = events_.extract(events_.begin());
    ticks_ = next.key();
    next.mapped()();
  }
  [[nodiscard]] Ticks ticks() const { return ticks_; }
  [[nodiscard]] Timestamp time_at(Ticks ticks) const {
    return epoch + std::chrono::floor<Seconds>(ticks);
  }
  [[nodiscard]] Timestamp now() const { return time_at(ticks_); }

  // Counts the event, and prints it in a replay.
  void note(const std::string& what, const std::string& detail = {});

  const Timestamp epoch;
  const SlurmSetup slurm;
  const Seconds site_timeout;  // The ledger's.
  bool troubled = true;        // Faults end at some point, and all jobs must then end too.

  Trouble daemon_down{*this};
  Trouble journal_full{*this};
  Trouble controller_down{*this};
  Trouble controller_frozen{*this};
  Trouble worker_dead{*this};
  Trouble queue_full{*this};
  Trouble accounting_down{*this};
  Trouble workspace_full{*this};
  Trouble workspace_hung{*this};
  Trouble ledger_down{*this};
  Trouble ledger_lossy{*this};
  Trouble ledger_full{*this};
  Intervals lost_by_ledger;
  Intervals clock_steps;

  std::map<Digest, JobTruth> jobs;
  std::list<SmuggledJob> smuggled;
  std::map<std::string, std::int64_t> tally;
  Findings findings;
};

// One machine's clock, which can step.
class MachineClock final : public Clock {
 public:
  explicit MachineClock(const World& world) : world_(world) {}
  [[nodiscard]] Timestamp now() const override { return world_.now() + error; }
  [[nodiscard]] Ticks ticks() const override { return world_.ticks(); }

  Seconds error{};

 private:
  const World& world_;
};

}  // namespace spillway::sim

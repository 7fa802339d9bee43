// Simulated time and chance, and the record of what really happened, which the checks hold against
// what the market was told.
#pragma once

#include <functional>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "core/base/time.hpp"
#include "core/request/request.hpp"

namespace spillway::sim {

// A safeguard to take out, to show that the checks notice.
enum class Mutant { none, no_claims, no_token_check, split_outbox };
constexpr auto names_of(Mutant) {
  return words("none", "no-claims", "no-token-check", "split-outbox");
}

// What happened to one task.
struct TaskTruth {
  std::vector<Ticks> starts;
  std::int64_t submits = 0;
  std::int64_t requeues = 0;
  bool finished = false;  // The script ran to its own end.
  bool timed_out = false;
  bool outlived_record = false;  // It ran on under an id that a killed controller gave out again.
  bool broken = false;           // By its node, its memory, a preemption or a failed launch.
  bool failed_to_start = false;  // Slurm ended a run of it that had not claimed it.
  std::optional<Ticks> cancelled_in_slurm;  // By an operator, while it had only one attempt.
  std::optional<Timestamp> cancelled_at;    // By its tenant, on the ledger.
  std::int64_t slow_refusals = 0;           // Seconds of runs that took their time to give up.
  std::int64_t longest_run = 0;
  // By restart count: the longest that Slurm's records of a run may be billed for.
  std::map<std::int64_t, std::int64_t> billable;
  std::map<std::int64_t, std::int64_t> prologs;  // How much of that passed before the launch.
  std::map<std::int64_t, std::int64_t> wrapper_delays;  // By a hung workspace, after those.
  std::set<std::int64_t> waived;                        // The restarts that must be free.
};

struct JobTruth {
  std::string id;
  std::string tenant;
  JobRequest request;
  Millis duration{};
  std::int64_t exit_code = 0;
  bool erases_claims = false;
  bool refused_by_slurm = false;
  bool unstartable = false;

  bool may_be_cancelled = false;
  std::optional<Timestamp> cancelled_at;  // By its tenant, on the ledger.
  std::set<TaskIndex> cancelled_tasks;
  std::optional<Ticks> released_at;
  bool requeued_after_end = false;
  bool closed_by_ledger = false;
  bool forgotten_by_ledger = false;
  std::optional<Ticks> final_at;
  std::string final_state;
  std::map<TaskIndex, TaskTruth> tasks;
};

class World {
 public:
  World(std::uint64_t seed, Mutant the_mutant, bool verbose)
      : mutant(the_mutant), random_(seed), verbose_(verbose) {}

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
  [[nodiscard]] Timestamp now() const { return epoch + std::chrono::floor<Seconds>(ticks_); }

  // Counts the event, and prints it in a replay.
  void note(const std::string& what, const std::string& detail = {});
  [[nodiscard]] bool happened(const std::string& what) const { return tally.contains(what); }
  void require(bool holds, const std::string& broken_promise);

  const Mutant mutant;
  Timestamp epoch;
  bool troubled = true;  // Faults end at some point, and all jobs must then end too.
  std::map<Digest, JobTruth> jobs;
  std::map<std::string, std::int64_t> tally;
  std::vector<std::pair<Timestamp, Timestamp>> full_workspaces;
  std::vector<std::string> violations;

 private:
  std::mt19937_64 random_;
  bool verbose_;
  Ticks ticks_{};
  std::multimap<Ticks, std::function<void()>> events_;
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

// A stretch of trouble.
class Spell {
 public:
  explicit Spell(const World& world) : world_(world) {}
  void cast(Millis length) { until_ = std::max(until_, world_.ticks() + length); }
  [[nodiscard]] Millis left() const { return std::max(until_ - world_.ticks(), Millis{}); }
  explicit operator bool() const { return world_.ticks() < until_; }

 private:
  const World& world_;
  Ticks until_{};
};

}  // namespace spillway::sim

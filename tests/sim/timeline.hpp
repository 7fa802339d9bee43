// Simulated time and chance, which all sites of a seed share with their ledger.
#pragma once

#include <functional>
#include <map>
#include <random>

#include "tests/sim/findings.hpp"
#include "tests/sim/intervals.hpp"

namespace spillway::sim {

class Timeline;

// Something that is wrong now and then, and when it was.
class Trouble {
 public:
  explicit Trouble(const Timeline& timeline) : timeline_(timeline) {}
  void begin(Millis length);
  [[nodiscard]] Millis left() const;
  [[nodiscard]] Millis lasted() const;  // Without a break, up to now.
  explicit operator bool() const { return left() > Millis{}; }
  [[nodiscard]] const Intervals& times() const { return times_; }

 private:
  const Timeline& timeline_;
  Ticks since_{};
  Ticks until_{};
  Intervals times_;
};

class Timeline {
  std::mt19937_64 random_;
  bool verbose_;
  Ticks ticks_{};
  std::multimap<Ticks, std::function<void()>> events_;

 public:
  Timeline(std::uint64_t seed, bool verbose);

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
  const Seconds site_timeout;  // The ledger's.
  const std::vector<std::string> sites;
  bool troubled = true;  // Faults end at some point, and all jobs must then end too.

  Trouble ledger_down{*this};
  Trouble ledger_lossy{*this};
  Trouble ledger_full{*this};
  Intervals lost_by_ledger;

  std::map<std::string, std::int64_t> tally;
  Findings findings;
};

// One machine's clock, which can step.
class MachineClock final : public Clock {
 public:
  explicit MachineClock(const Timeline& timeline) : timeline_(timeline) {}
  [[nodiscard]] Timestamp now() const override { return timeline_.now() + error; }
  [[nodiscard]] Ticks ticks() const override { return timeline_.ticks(); }

  Seconds error{};

 private:
  const Timeline& timeline_;
};

}  // namespace spillway::sim

// Warns and then ends the runs that hold resources without using them. What cannot be measured
// counts as busy, and a restart of the daemon starts every count again.
#pragma once

#include <deque>
#include <map>

#include "daemon/context.hpp"

namespace spillway {

class IdleWatch {
 public:
  explicit IdleWatch(Context& context) : context_(context) {}

  void act();
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  struct Watched {
    Digest digest;
    TaskIndex task = 0;
    SlurmJobId id{};
    Timestamp start;
    auto operator<=>(const Watched&) const = default;
  };
  struct History {
    std::int64_t cpus = 0;
    bool has_gpus = false;
    std::optional<Ticks> sampled_at;
    Use sample;
    std::optional<Ticks> idle_since;
    std::optional<Ticks> warned_at;
  };

  void begin_cycle();
  void take(const Watched& run, const Use& use);
  [[nodiscard]] bool is_idle(const History& history, const Use& use) const;
  void warn(const Watched& run, std::string warning);

  Context& context_;
  std::map<Watched, History> runs_;
  std::deque<Watched> due_;
  Ticks cycle_at_{};
  bool measuring_ = false;
  std::string problem_;       // Set while no run at all can be measured.
  std::string last_failure_;  // In this cycle, as is the next.
  bool measured_any_ = false;
};

}  // namespace spillway

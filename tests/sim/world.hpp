// The kind of site that a seed has, and all that happened there.
#pragma once

#include <list>

#include "config/config.hpp"
#include "tests/sim/timeline.hpp"
#include "tests/sim/truth.hpp"

namespace spillway::sim {

// A node's prolog shows in the job's record only with PrologFlags=Alloc.
enum class Prolog { none, controllers, nodes_shown, nodes_hidden };
constexpr auto names_of(Prolog) { return words("no", "the controller's", "a shown", "a hidden"); }

inline constexpr std::int64_t batch_start_timeout = 25;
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
 public:
  World(Timeline& its_timeline, std::string name);

  // The models know their site's world alone, so it has the timeline's words too.
  [[nodiscard]] std::int64_t pick(std::int64_t least, std::int64_t most) const {
    return timeline.pick(least, most);
  }
  [[nodiscard]] bool chance(std::int64_t percent) const { return timeline.chance(percent); }
  [[nodiscard]] Millis millis(std::int64_t least, std::int64_t most) const {
    return timeline.millis(least, most);
  }
  [[nodiscard]] Millis seconds(std::int64_t least, std::int64_t most) const {
    return timeline.seconds(least, most);
  }
  void after(Millis delay, std::function<void()> event) const {
    timeline.after(delay, std::move(event));
  }
  [[nodiscard]] Ticks ticks() const { return timeline.ticks(); }
  [[nodiscard]] Timestamp time_at(Ticks ticks) const { return timeline.time_at(ticks); }
  [[nodiscard]] Timestamp now() const { return timeline.now(); }
  void note(const std::string& what, const std::string& detail = {}) const {
    timeline.note(what, timeline.sites.size() > 1 ? detail + " at " + site : detail);
  }

  Timeline& timeline;
  const Timestamp epoch = timeline.epoch;
  const Seconds site_timeout = timeline.site_timeout;
  const bool& troubled = timeline.troubled;
  const Trouble& ledger_down = timeline.ledger_down;
  const Trouble& ledger_lossy = timeline.ledger_lossy;
  const Trouble& ledger_full = timeline.ledger_full;
  const Intervals& lost_by_ledger = timeline.lost_by_ledger;
  Findings& findings = timeline.findings;

  const std::string site;
  const SlurmSetup slurm;

  Trouble daemon_down{timeline};
  Trouble journal_full{timeline};
  Trouble controller_down{timeline};
  Trouble controller_frozen{timeline};
  Trouble worker_dead{timeline};
  Trouble queue_full{timeline};
  Trouble accounting_down{timeline};
  Trouble workspace_full{timeline};
  Trouble workspace_hung{timeline};
  Intervals clock_steps;

  std::map<Digest, JobTruth> jobs;
  std::list<SmuggledJob> smuggled;
  std::map<std::int64_t, std::string> records_sent;  // Every signed record that left the daemon.
};

}  // namespace spillway::sim

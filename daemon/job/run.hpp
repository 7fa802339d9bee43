// One execution of a task, as Slurm showed it.
//
//   Alive -> Ended              Expected: known of, and never seen
//   Alive <-> Vanished -> Ended
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/ports/scheduler.hpp"
#include "daemon/job/controller.hpp"
#include "daemon/job/journaled.hpp"

namespace spillway {

// A run's progress is journaled this often, as the least that a crash can leave of it.
inline constexpr std::int64_t progress_step_seconds = 30;
inline constexpr std::int64_t failed_launches_max = 5;
// Less is no more than the wrapper's own start, or the difference of two clocks.
inline constexpr Seconds launch_slack{2};

// A time in which the workspace did not answer, by Slurm's clock.
struct Hang {
  Timestamp from;
  std::optional<Timestamp> until;
};

// Why the daemon itself ends a run.
enum class Eviction { none, process_gone, second_run, walltime, yield };
constexpr auto names_of(Eviction) {
  return words("none", "process_gone", "second_run", "walltime", "yield");
}

// Slurm counts a run from its allocation. The tenant pays from when the script could start.
enum class Prolog {
  unwatched,  // There is none, or nobody can say when it ends.
  running,    // It is not known to have ended.
  over,       // It has, whatever a restarted controller goes on saying.
};

// A run has been asked to make way for the site's own users.
struct Yield {
  Timestamp since;           // When it was asked, and once it has been warned, when that was.
  std::int64_t seconds = 0;  // That it had run when it was asked.
  bool is_warned = false;
};

struct RunId {
  std::string token;
  SlurmJobId id{};
  std::int64_t restart = 0;
  // The usage records' "run". Attempts at the same execution share it, and only one is billed.
  std::int64_t slot = 0;
};

// What this process has found out about a run. It is not journaled.
struct RunSighting {
  bool completing = false;
  Timestamp warned_at;        // When it was last told to yield.
  bool was_stepless = false;  // In the last view.

  // Of accounting.
  bool cpu_looked_up = false;
  bool in_query = false;
  std::optional<Ticks> first_answer;
  std::optional<Ticks> first_caught_up;

  // While it is in doubt.
  bool node_silent = false;
  std::optional<Timestamp> gone_since;
  std::optional<Timestamp> pulse;  // Its claim's sign of life, from before it was pinged.
  Timestamp pinged_at;
  std::int64_t pings = 0;  // That the controller has taken.

  // Its node had not launched it by this second, if the view of this number still shows it alive.
  std::optional<std::pair<std::int64_t, std::int64_t>> unlaunched_at;
  std::int64_t node_silences = 0;  // The questions in a row that told nothing of its prolog.
};

class Run {
 public:
  struct Expected {
    bool left_queue = false;  // It went missing from a sound controller, and never started.
    bool searched = false;    // Accounting has no end for it either.
  };
  struct Alive {
    SlurmState state = SlurmState::running;
  };
  struct Vanished {  // The controller no longer shows it, and never showed its end.
    SlurmState last_state = SlurmState::running;
    bool searched = false;
  };
  struct Ended {                                     // Without a start if it ended in the queue.
    enum class Sizes { known, awaited, not_found };  // Accounting tells them, if it shrank.
    SlurmState state = SlurmState::completed;
    std::int64_t exit_code = 0;
    std::int64_t signal = 0;
    bool unvouched = false;  // The controller ended it before it was found alive.
    Sizes sizes = Sizes::known;
  };
  using State = std::variant<Expected, Alive, Vanished, Ended>;

  // A restarted controller can show a run whose process is gone. So what it shows counts only once
  // the run has been found alive under that controller.
  struct Vouched {
    Timestamp under;
    Timestamp until;
    std::int64_t seconds = 0;
  };

  Run() = default;
  static Run expected(RunId id, std::optional<Timestamp> seen_preparing, bool left_queue);
  static Run first_seen(RunId id, std::optional<Timestamp> start, Prolog prolog,
                        std::int64_t setup_seconds);

  [[nodiscard]] const std::string& token() const { return saved_->id.token; }
  [[nodiscard]] SlurmJobId id() const { return saved_->id.id; }
  [[nodiscard]] std::int64_t restart() const { return saved_->id.restart; }
  [[nodiscard]] std::int64_t slot() const { return saved_->id.slot; }

  [[nodiscard]] bool is_live() const { return in<Alive>() != nullptr; }
  [[nodiscard]] bool has_ended() const { return in<Ended>() != nullptr; }
  [[nodiscard]] bool is_missing() const { return in<Expected>() || in<Vanished>(); }
  [[nodiscard]] bool is_placeholder() const { return !start() && !has_ended(); }
  [[nodiscard]] bool awaits_record() const;  // Of accounting.
  [[nodiscard]] bool lacks_sizes() const;
  [[nodiscard]] bool left_queue() const;
  [[nodiscard]] SlurmState state() const;  // As last shown.
  [[nodiscard]] std::int64_t exit_code() const { return has_ended() ? in<Ended>()->exit_code : 0; }
  [[nodiscard]] std::int64_t signal() const { return has_ended() ? in<Ended>()->signal : 0; }
  [[nodiscard]] bool ended_unvouched() const { return has_ended() && in<Ended>()->unvouched; }

  [[nodiscard]] const std::optional<Timestamp>& start() const { return saved_->start; }
  [[nodiscard]] Timestamp until() const { return saved_->until; }
  [[nodiscard]] std::int64_t seconds() const { return saved_->seconds; }
  [[nodiscard]] const std::vector<Stretch>& stretches() const { return saved_->stretches; }
  [[nodiscard]] std::optional<Allocation> allocation() const;
  [[nodiscard]] const std::string& host() const { return saved_->host; }
  [[nodiscard]] const std::string& nodes() const { return saved_->nodes; }
  [[nodiscard]] const Used& used() const { return saved_->used; }
  [[nodiscard]] Grace grace() const { return saved_->grace; }
  [[nodiscard]] const std::optional<Yield>& yield() const { return saved_->yield; }
  [[nodiscard]] Eviction eviction() const { return saved_->eviction; }
  [[nodiscard]] const Vouched& vouched() const { return saved_->vouched; }
  [[nodiscard]] Prolog prolog() const { return saved_->prolog; }
  [[nodiscard]] bool is_preparing() const { return prolog() == Prolog::running; }
  [[nodiscard]] std::int64_t setup_seconds() const { return saved_->setup_seconds; }
  [[nodiscard]] std::int64_t unseen_seconds() const { return saved_->unseen_seconds; }
  [[nodiscard]] std::optional<Timestamp> unheard_from() const { return saved_->unheard_from; }
  [[nodiscard]] bool was_shortened() const { return saved_->shortened; }
  [[nodiscard]] bool ended_in_hang() const { return saved_->ended_in_hang; }
  [[nodiscard]] bool ran_out() const;  // Of time.
  [[nodiscard]] bool awaits_nodes() const { return saved_->node_checks > 0; }
  [[nodiscard]] std::optional<Timestamp> read_at() const { return saved_->read_at; }
  [[nodiscard]] std::int64_t read_seconds() const { return saved_->read_seconds; }

  // It was running when the controller restarted, and has not been found alive since.
  [[nodiscard]] bool is_in_doubt(const Controller& controller) const;
  // The controller showed it running with no process, and no real end has arrived after all.
  [[nodiscard]] bool is_ghost() const;
  [[nodiscard]] bool ended_by_itself() const;
  [[nodiscard]] bool was_preempted() const;  // By Slurm or by us.
  // It ended with one of the wrapper's own codes, or was never launched.
  [[nodiscard]] bool declined() const;
  [[nodiscard]] bool gave_up() const { return state() == SlurmState::failed && declined(); }
  // After its set-up, it lasted no longer than a wrapper needs to give up.
  [[nodiscard]] bool is_brief() const;
  // Such a run of an old attempt is not worth keeping.
  [[nodiscard]] bool is_trivial() const { return !start() || (declined() && is_brief()); }
  // Its set-up may have lasted much longer than the site saw.
  [[nodiscard]] bool doubts_setup() const;
  // Its claim can still move its start, which its first record would fix for good.
  [[nodiscard]] bool is_start_open() const;
  // It is free: the site spoilt it, its wrapper gave up at once, or Slurm requeued it from its
  // prolog. A script that requeues itself at once looks like that too, so only the first few count.
  [[nodiscard]] bool is_excused() const;

  // What Slurm's records show.
  void take_record(const SlurmJob& row, Timestamp now, const Controller& controller);
  void note_grace(const SlurmJob& row);
  void note_sizes(std::vector<Stretch> stretches);
  void await_sizes();
  void stop_awaiting_sizes();
  void note_use(const Used& accounted);
  void note_gpu_use(std::optional<std::int64_t> percent);
  void vanish();
  void give_up_search();

  // Whether a requeue was the fault of a node, which is drained a moment after it.
  void watch_nodes();
  void check_nodes(std::optional<Timestamp> failed_since);

  // Whether it lives.
  void vouch_under(const Controller& controller);
  void vouch_for_progress();
  void vouch_for_end();
  void evict(Eviction why);

  // Making way.
  void ask_to_yield(Timestamp now);
  void note_warning(Timestamp now);
  void call_off_yield();

  // When its script started.
  void note_in_prolog();
  void note_unlaunched_at(std::int64_t second);
  void leave_prolog(bool is_launched);
  void note_unseen(std::int64_t second);    // The site cannot vouch that it had started by then.
  void end_unseen_by(std::int64_t second);  // From then on the site has seen it.
  void note_launch_by(std::int64_t second, std::int64_t since_view, const Controller& controller);
  void conclude_setup(std::int64_t seconds);
  void free_unseen();  // No claim will date its start, so the site bears the doubt.

  void finish_with(std::int64_t status);
  void end_earlier(Timestamp at);
  // The site bears the wait of a run that these, oldest first, may have held up.
  void note_hangs(const std::vector<Hang>& hangs);
  void excuse();
  void note_reading(Timestamp at, std::int64_t seconds);

  [[nodiscard]] bool is_unsaved() const { return saved_.is_unsaved(); }
  void saved() { saved_.saved(); }

  RunSighting seen;

 private:
  friend void describe(Json& json, Run& run);

  struct Saved {
    RunId id;
    State state = Expected{};
    std::optional<Timestamp> start;
    Timestamp until;
    std::int64_t seconds = 0;
    std::vector<Stretch> stretches;
    std::string host;
    std::string nodes;
    Used used;
    Grace grace = Grace::none;
    std::optional<Yield> yield;
    Eviction eviction = Eviction::none;
    Vouched vouched;
    Prolog prolog = Prolog::unwatched;
    std::int64_t setup_seconds = 0;
    std::int64_t unseen_seconds = 0;  // Up to this second, its claim says when it started.
    // A silent controller may have dated its end late. From then on, its note says when it ended.
    std::optional<Timestamp> unheard_from;
    bool shortened = false;      // It is billed to an earlier end than Slurm's.
    bool ended_in_hang = false;  // Of the workspace, or just after one.
    bool excused = false;
    std::int64_t node_checks = 0;  // Views left that may show why Slurm requeued it.
    std::optional<Timestamp> read_at;
    std::int64_t read_seconds = 0;
  };

  explicit Run(Saved saved) : saved_(std::move(saved)) {}
  template <class Alternative>
  [[nodiscard]] const Alternative* in() const {
    return std::get_if<Alternative>(&saved_->state);
  }
  Ended& change_end();
  void note_silence(const Controller& controller);

  Journaled<Saved> saved_;
};
void describe(Json& json, Run& run);

}  // namespace spillway

#include "daemon/job/presence.hpp"

#include <algorithm>

#include "daemon/job/evidence.hpp"

namespace spillway {
namespace {

// A run that loses its claim exits at once.
constexpr std::int64_t rival_seconds = 10;
// After a restart of the controller, a run without a claim may be one whose prolog takes its time.
constexpr std::chrono::minutes prolog_patience{10};
constexpr std::int64_t pings_before_doubt = 2;

bool is_rival(const Run& run) {
  return run.is_live() && run.eviction() == Eviction::none &&
         run.seconds() - run.setup_seconds() > rival_seconds;
}

bool holds_claim(const Run& run, const Finding& finding) {
  return finding.claim && finding.claim->token == run.token() &&
         finding.claim->slurm_job_id == run.id();
}

// A crashed controller can launch a job again under the id that already holds the claim.
bool is_earlier_runs(const Claim& claim, const Run& run, const Controller& controller) {
  return claim.made_at != Timestamp{} && claim.made_at < controller.in_charge_since &&
         run.start() >= controller.started && claim.made_at < run.start();
}

// With no word from the node, a note or a missing claim gives most dead runs away, and a wrapper
// that does not answer a ping the rest.
void judge_presence(const Job& job, Run& run, const Finding& finding, const Controller& asked_under,
                    Seconds patience) {
  if (!finding.intact) return learn_presence(run, true, asked_under, patience);
  const bool holds = holds_claim(run, finding);
  const bool may_be_in_prolog =
      asked_under.has_prolog &&
      asked_under.now - std::max(*run.start(), asked_under.in_charge_since) < prolog_patience;
  if (asked_under.has_prolog &&
      (!finding.claim || (holds && finding.claim->restart < run.restart()))) {
    run.seen.node_silent = false;
    if (may_be_in_prolog) return;
  } else if (run.is_preparing()) {
    // Only the next view can tell how long the site did not see it.
    const bool is_newer_than_view = finding.claim && finding.claim->made_at > run.until();
    if (!may_be_in_prolog ||
        !(is_newer_than_view || is_earlier_runs(*finding.claim, run, asked_under)))
      run.leave_prolog(holds);
    run.seen.node_silent = false;  // No prolog keeps it, so from now on its node's word counts.
    return;
  } else if (holds && !finding.claim->note) {
    if (!run.seen.pulse) run.seen.pulse = finding.claim->alive_at;
    const Attempt* attempt = job.find_attempt(run.token());
    if (!attempt || !attempt->has_current_form || run.seen.pulse != finding.claim->alive_at) {
      return learn_presence(run, true, asked_under, patience);
    }
    if (run.state() == SlurmState::suspended) {
      run.seen.pings = 0;
      run.seen.gone_since.reset();
    }
    run.seen.node_silent = false;
    if (run.seen.pings < pings_before_doubt) return;
  }
  learn_presence(run, false, asked_under, patience);
}

}  // namespace

bool needs_probe(const Run& run, const Controller& controller) {
  return run.is_live() && !run.seen.node_silent && run.eviction() == Eviction::none &&
         (run.is_in_doubt(controller) || (run.is_preparing() && controller.has_prolog));
}

void learn_from_node(Run& run, const NodeAnswer& answer, const Controller& asked_under,
                     Seconds patience) {
  const Presence presence = answer.presence;
  if (run.is_preparing()) {
    const std::int64_t answered_at = run.seconds() + answer.view_age;
    // A node that did not say may say next time, as when its step had no process yet.
    if (presence == Presence::unknown) {
      ++run.seen.node_silences;
      run.note_unseen(asked_under.hidden_prolog_seconds);
    } else {
      run.seen.node_silences = 0;
      run.end_unseen_by(answered_at);
    }
    if (presence == Presence::gone && !run.seen.unlaunched_at)
      run.seen.unlaunched_at = {answer.second, answer.confirming_view};
    if (presence == Presence::alive) {
      run.note_launch_by(answered_at, answer.view_age, asked_under);
      run.leave_prolog(true);
    }
  }
  if (!run.is_in_doubt(asked_under)) return;
  // Only the claims can tell a run that is gone from one that is not there yet.
  if (presence == Presence::unknown || run.is_preparing()) {
    run.seen.node_silent = true;
  } else {
    learn_presence(run, presence == Presence::alive, asked_under, patience);
  }
}

void learn_from_view_of_nodes(Job& job, const QueueView& view, std::int64_t number) {
  for (auto& [index, task] : job.tasks()) {
    for (Run& run : task.runs()) {
      // A node also knows nothing of a run that has ended, but the controller would have heard.
      if (auto& unlaunched = run.seen.unlaunched_at; unlaunched && number >= unlaunched->second) {
        if (run.is_live() && run.is_preparing()) run.note_unlaunched_at(unlaunched->first);
        unlaunched.reset();
      }
      if (!run.awaits_nodes()) continue;
      const auto failed = view.failed_nodes.find(run.nodes());
      run.check_nodes(failed == view.failed_nodes.end() ? std::nullopt
                                                        : std::optional{failed->second});
    }
  }
}

bool has_doubtful_live_run(const Task& task) {
  return std::ranges::count_if(task.runs(), is_rival) > 1 ||
         std::ranges::any_of(task.runs(), [](const Run& run) {
           return run.is_live() &&
                  (run.seen.node_silent || (!run.is_preparing() && run.is_start_open()));
         });
}

void learn_from_live_claim(const Job& job, Task& task, const Finding& finding,
                           const Controller& asked_under, Seconds patience) {
  const auto rank = [&](const Run& run) {
    return std::tuple{is_rival(run), holds_claim(run, finding), run.seconds()};
  };
  const Run* const rightful = &*std::ranges::max_element(task.runs(), {}, rank);
  bool is_any_preparing = false;
  for (Run& run : task.runs()) {
    if (run.is_live() && run.seen.node_silent) {
      judge_presence(job, run, finding, asked_under, patience);
    } else if (is_rival(run) && &run != rightful && !run.is_in_doubt(asked_under)) {
      run.evict(Eviction::second_run);
    }
    is_any_preparing |= run.is_live() && run.is_preparing();
  }
  if (!is_any_preparing) learn_setup_from_claim(task, finding);
}

void learn_presence(Run& run, bool alive, const Controller& controller, Seconds patience) {
  run.seen.node_silent = false;
  if (alive) {
    run.seen.gone_since.reset();
    run.seen.pulse.reset();
    run.seen.pings = 0;
    run.vouch_under(controller);
  } else if (!run.seen.gone_since) {
    run.seen.gone_since = controller.now;
  } else if (controller.now - *run.seen.gone_since >= patience) {
    run.evict(Eviction::process_gone);
  }
}

}  // namespace spillway

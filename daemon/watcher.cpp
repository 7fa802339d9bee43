#include "daemon/watcher.hpp"

#include <algorithm>

#include "adapters/log/log.hpp"
#include "daemon/job/evidence.hpp"
#include "daemon/job/summary.hpp"

namespace spillway {
namespace {

constexpr Millis hurried_interval{100};
constexpr Millis busy_interval{500};
constexpr Millis idle_interval{10'000};
constexpr Millis interval_max{60'000};
constexpr int interval_per_cost = 50;  // So that our queries take 2% of the controller's time.
constexpr Millis probe_interval{1000};
constexpr std::size_t probes_max = 256;
// A job that just lies in the queue is looked at only so often, for its deadlines.
constexpr std::int64_t views_per_review = 4;

// All that can change about a single job while it does.
std::optional<std::pair<std::string, std::optional<Timestamp>>> queued_look(const Job& job) {
  const Task& task = job.tasks.begin()->second;
  if (job.request.spec.array || !job.in_view || job.dirty || job.stop || !task.queued ||
      task.dirty || !task.runs.empty())
    return std::nullopt;
  return std::pair{job.queue_reason, job.expected_start};
}

bool needs_probe(const Run& run, const Controller& controller) {
  return is_live(run) && !run.node_silent && run.eviction == Eviction::none &&
         (is_suspect(run, controller) ||
          (run.preparing && !run.prolog_hidden && controller.has_prolog));
}

// What the view adds to what was asked about the nodes of a job's runs.
void take_news_of_nodes(Job& job, const QueueView& view, std::int64_t number) {
  for (auto& [index, task] : job.tasks) {
    for (Run& run : task.runs) {
      // A node also knows nothing of a run that has ended, but the controller would have heard.
      if (run.unlaunched_at && number >= run.unlaunched_at->second) {
        if (is_live(run) && run.preparing)
          run.setup_seconds = std::max(run.setup_seconds, run.unlaunched_at->first);
        run.unlaunched_at.reset();
      }
      if (run.node_checks == 0) continue;
      --run.node_checks;
      const auto failed = view.failed_nodes.find(run.nodes);
      if (failed == view.failed_nodes.end() || failed->second < run.start) continue;
      run.excused = task.dirty = true;
      run.node_checks = 0;
    }
  }
}

}  // namespace

std::map<Digest, std::vector<const SlurmJob*>> by_request(const std::vector<SlurmJob>& rows) {
  std::map<Digest, std::vector<const SlurmJob*>> grouped;
  for (const SlurmJob& row : rows) {
    if (auto token = parse_token(row.token)) grouped[std::move(token->digest)].push_back(&row);
  }
  return grouped;
}

Ticks Watcher::next_view_at() const {
  if (watching_) return Ticks::max();
  if (!viewed_at_) return {};
  if (context_.slurm.active())
    return std::max(context_.slurm.retry_at(), *viewed_at_ + busy_interval);
  Millis interval = context_.jobs.active_count() > 0 ? busy_interval : idle_interval;
  if (context_.view_wanted) interval = hurried_interval;
  const Millis polite = std::ranges::min(recent_costs_) * interval_per_cost;
  return *viewed_at_ + std::clamp(polite, interval, interval_max);
}

QueueQuery Watcher::query() const {
  std::set<std::string> nodes;
  for (const Job* job : context_.jobs.active()) {
    for (const auto& [index, task] : job->tasks) {
      for (const Run& run : task.runs) {
        if (run.node_checks > 0) nodes.insert(run.nodes);
      }
    }
  }
  return {sentry_.users(), {nodes.begin(), nodes.end()}};
}

void Watcher::watch() {
  if (context_.ticks() < next_view_at()) return;
  watching_ = true;
  context_.view_wanted = false;
  const bool was_out = context_.slurm.active();
  context_.ports.scheduler.watch(
      query(), [this, was_out, number = context_.next_view++](Result<QueueView> view) {
        watching_ = false;
        viewed_at_ = context_.ticks();
        if (view) {
          if (was_out && !context_.survey_owed) context_.slurm.recovered(context_.ticks());
          take(*view, number);
        } else {
          context_.slurm.failed(view.error(), context_.ticks());
          interventions_.clear();
        }
        if (view && !was_out && number % views_per_review != 0) return;
        for (Job* job : context_.jobs.active()) context_.jobs.touch(*job);
      });
}

void Watcher::take(QueueView& view, std::int64_t number) {
  Timestamp in_charge_since = view.controller_started;
  if (const auto& before = context_.controller;
      before && before->started == view.controller_started) {
    in_charge_since = before->in_charge_since;
  } else if (before) {
    // A backup may have been started long before it took over.
    in_charge_since = view.controller_started >= before->now ? view.controller_started : view.now;
    log::warn("slurmctld restarted, or its backup took over; checking what it remembers");
  }
  context_.controller = {
      view.now,        view.controller_started, view.has_accounting,       view.rewrites_jobs,
      view.has_prolog, in_charge_since,         view.hidden_prolog_seconds};
  context_.cluster = view.cluster;
  recent_costs_.at(static_cast<std::size_t>(number) % recent_costs_.size()) = view.took;
  context_.last_view = number;
  context_.local_pending = std::move(view.local_pending);
  interventions_ = sentry_.screen(view);

  auto grouped = by_request(view.jobs);
  for (Job* job : context_.jobs.active()) {
    auto rows = grouped.extract(job->row.digest);
    if (job->flight == Flight::none && number >= job->first_useful_view) {
      const auto before = queued_look(*job);
      take(*job, rows ? std::move(rows.mapped()) : std::vector<const SlurmJob*>{});
      take_news_of_nodes(*job, view, number);
      if (before && before == queued_look(*job)) continue;
    }
    context_.jobs.touch(*job);
  }
  for (const auto& [digest, rows] : grouped) take_strays(digest, rows);
}

void Watcher::take(Job& job, std::vector<const SlurmJob*> rows) {
  // While the user directory is down, we cannot tell whose these are.
  if (std::ranges::any_of(rows, [](const SlurmJob* row) { return row->user.empty(); })) return;
  std::erase_if(rows, [&](const SlurmJob* row) { return row->user != job.row.user; });

  const auto& classes = context_.site.config.classes;
  if (const auto own = classes.find(job.request.spec.priority_class); own != classes.end())
    job.least_nice = std::min<std::int64_t>(own->second.nice, 0);
  for (Intervention& each : observe(job, rows, *context_.controller)) {
    interventions_.push_back(std::move(each));
  }
  if (!warned_of_unknown_state_ &&
      std::ranges::count(rows, SlurmState::unknown, &SlurmJob::state) > 0) {
    warned_of_unknown_state_ = true;
    log::error("job {}: Slurm shows a state that this version does not know; it counts as running",
               job.row.id);
  }

  const auto stuck = std::ranges::find_if(rows, &SlurmJob::unstartable);
  if (stuck == rows.end()) {
    job.unstartable_since.reset();
  } else if (!job.unstartable_since) {
    job.unstartable_since = context_.ticks();
  } else if (context_.ticks() - *job.unstartable_since >=
             context_.site.config.limits.unstartable_after) {
    context_.stop(job, JobState::rejected,
                  "Slurm took it but cannot start it: " + explain_pending((*stuck)->reason));
  }
}

// Records of a job that is not active: an attempt that landed late, one that a crash of the
// controller brought back, or one from before the journal was restored. Another site's daemon on
// the same cluster has jobs here too, and those are not in our journal.
void Watcher::take_strays(const Digest& digest, const std::vector<const SlurmJob*>& rows) {
  if (std::ranges::all_of(rows, has_ended, &SlurmJob::state) || context_.jobs.find(digest)) return;
  Journal& journal = context_.ports.journal;
  const auto read = journal.read([&]() -> Result<void> {
    const auto known = journal.job(digest);
    for (const SlurmJob* row : rows) {
      if (!known || has_ended(row->state) || row->user != known->user) continue;
      if (Job* job = context_.load(digest)) {
        job->row.history_lost = true;
        context_.jobs.set_phase(*job, Phase::active);
        context_.await_view(*job);
        break;
      }
      log::debug("job {}: cancelling Slurm job {}, which outlived it", known->id,
                 std::to_underlying(row->id));
      interventions_.push_back({row->token, row->user, row->job});
    }
    return {};
  });
  if (!read) log::debug("cannot look up a stray Slurm job: {}", read.error().cause);
}

void Watcher::act() {
  if (!intervening_ && !interventions_.empty() && intervention_outage_.may_try(context_.ticks())) {
    intervening_ = true;
    const auto orders = std::exchange(interventions_, {});
    context_.ports.scheduler.intervene(orders, [this, orders](Result<void> done) {
      intervening_ = false;
      if (done) {
        count_pings(orders);
        intervention_outage_.recovered(context_.ticks());
      } else {
        intervention_outage_.failed(done.error(), context_.ticks());
      }
    });
  }
  if (!probing_ && context_.slurm_answers() && context_.ticks() >= probe_at_) probe();
  sentry_.search_accounting();
}

void Watcher::count_pings(const std::vector<Intervention>& done) {
  for (const Intervention& order : done) {
    Job* job =
        order.act == Act::signal ? context_.jobs.find(parse_token(order.token)->digest) : nullptr;
    if (!job) continue;
    for (Run& run : job->tasks.at(order.tasks.empty() ? 0 : order.tasks.front()).runs) {
      if (run.pulse && run.token == order.token) ++run.pings;
    }
  }
}

void Watcher::probe() {
  probe_at_ = context_.ticks() + probe_interval;
  std::vector<Probe> probes;
  std::vector<Suspect> suspects;
  for (const Job* job : context_.jobs.active()) {
    for (const auto& [index, task] : job->tasks) {
      for (const Run& run : task.runs) {
        if (job->in_view && !task.outcome && needs_probe(run, *context_.controller) &&
            probes.size() < probes_max) {
          probes.push_back({run.id, run.host});
          suspects.push_back({job->row.digest, index, run.id, run.start, run.seconds});
        }
      }
    }
  }
  if (probes.empty()) return;

  probing_ = true;
  context_.ports.scheduler.probe(std::move(probes), [this, suspects, asked = *context_.controller](
                                                        Result<std::vector<Presence>> answers) {
    probing_ = false;
    for (std::size_t each = 0; each < suspects.size(); ++each) {
      const bool answered = answers && each < answers->size();
      take_presence(suspects[each], answered ? (*answers)[each] : Presence::unknown, asked);
    }
  });
}

void Watcher::take_presence(const Suspect& suspect, Presence presence, const Controller& asked) {
  Job* job = context_.jobs.find(suspect.digest);
  if (!job) return;
  Task& task = job->tasks.at(suspect.task);
  for (Run& run : task.runs) {
    if (run.id != suspect.id || run.start != suspect.start || !is_live(run)) continue;
    if (run.preparing) {
      if (presence == Presence::gone && !run.prolog_hidden && !run.unlaunched_at)
        run.unlaunched_at = {suspect.seconds, context_.next_view};
      run.prolog_hidden |= presence == Presence::unknown;
      if (run.prolog_hidden) note_unseen(task, run, asked.hidden_prolog_seconds);
      task.dirty |= presence == Presence::alive;
      run.launched = presence == Presence::alive;
      run.preparing = !run.launched;
    }
    if (!is_suspect(run, asked)) continue;
    // Only the claims can tell a run that is gone from one that is not there yet.
    if (presence == Presence::unknown || run.preparing) {
      run.node_silent = true;
    } else {
      learn_presence(task, run, presence == Presence::alive, asked,
                     context_.site.config.metering.lost_after);
    }
  }
  context_.jobs.touch(*job);
}

}  // namespace spillway

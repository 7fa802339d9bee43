#include "daemon/monitor/queue_poller.hpp"

#include <algorithm>

#include "adapters/log/log.hpp"
#include "daemon/admission/deferrals.hpp"
#include "daemon/dispatch/submission.hpp"
#include "daemon/job/guard.hpp"
#include "daemon/job/observation.hpp"
#include "daemon/job/presence.hpp"
#include "daemon/job/tenant_status.hpp"

namespace spillway {
namespace {

constexpr Millis hurried_interval{100};
constexpr Millis busy_interval{500};
constexpr Millis idle_interval{5000};
constexpr Millis interval_max{60'000};
constexpr Millis slow_answer{3000};
constexpr int interval_per_cost = 50;   // So that our queries take 2% of the controller's time.
constexpr Millis saved_rest_max{3000};  // Views that were not needed may be caught up on so far.
constexpr Millis overdue_after{4000};

// A sweep lists the jobs of the tenants that have none of ours too.
constexpr Millis sweep_interval{9000};
constexpr int sweep_interval_per_cost = 150;
constexpr Seconds stays_watched{60};

// A job that just lies in the queue is looked at only so often, for its deadlines.
constexpr std::int64_t views_per_review = 4;

// All that can change about a single job while it does.
std::optional<std::pair<std::string, std::optional<Timestamp>>> queued_look(const Job& job) {
  const Task& task = job.tasks().begin()->second;
  if (job.request().spec.array || !job.seen.in_view || job.is_unsaved() || job.stop() ||
      !task.is_queued() || !task.runs().empty())
    return std::nullopt;
  return std::pair{job.seen.queue_reason, job.seen.expected_start};
}

// While the journal is out no node is asked, so nobody sees when a prolog ends.
void doubt_launches(Job& job) {
  for (auto& [index, task] : job.tasks()) {
    for (Run& run : task.runs()) {
      if (run.is_live() && run.is_preparing()) run.note_unseen(run.seconds());
    }
  }
}

bool lets_start(const Intervention& order) {
  return is_one_of(order.act, Act::release, Act::retry);
}

}  // namespace

std::map<Digest, std::vector<const SlurmJob*>> by_request(const std::vector<SlurmJob>& rows) {
  std::map<Digest, std::vector<const SlurmJob*>> grouped;
  for (const SlurmJob& row : rows) {
    if (auto token = parse_token(row.token)) grouped[std::move(token->digest)].push_back(&row);
  }
  return grouped;
}

bool is_record_of(const Job& job, const SlurmJob& row, const Site& site) {
  if (row.user != job.row().user && is_on(Guard::record_user)) return false;
  return job.find_attempt(row.token) || has_seal(row.token, row.user, site.key) ||
         (site.previous_key && has_seal(row.token, row.user, *site.previous_key));
}

Ticks QueuePoller::next_view_at() const {
  if (asked_at_) return Ticks::max();
  if (!viewed_at_) return {};
  if (slurm_.outage.active())
    return std::max(slurm_.outage.retry_at(), *viewed_at_ + busy_interval);
  if (slurm_.view_wanted || slurm_.sweep_wanted)
    return std::max(*viewed_at_ + hurried_interval, rested_at_);
  return *viewed_at_ + std::max(rest(), jobs_.active_count() > 0 ? busy_interval : idle_interval);
}

// libmunge tries for most of a minute before it admits that munged is gone.
std::string QueuePoller::problem() const {
  if (!asked_at_ || slurm_.outage.active() || !slurm_.controller ||
      clock_.ticks() - *asked_at_ < overdue_after + std::ranges::min(recent_costs_))
    return {};
  return "Slurm is not answering, so work waits; check that munged and slurmctld run";
}

Millis QueuePoller::rest() const {
  Millis rest = std::ranges::min(recent_costs_) * interval_per_cost;
  // The census takes half. Beside frequent views, the look before each cancel or hold counts too.
  if (slurm_.is_census_dear) rest = 2 * rest + std::min(rest, busy_interval);
  return std::min(rest, interval_max);
}

QueueQuery QueuePoller::next_query(bool sweeps) {
  const Ticks now = clock_.ticks();
  std::set<std::string> nodes;
  for (const Job* job : jobs_.active()) {
    watched_[job->row().user] = now;
    for (const auto& [index, task] : job->tasks()) {
      for (const Run& run : task.runs()) {
        if (run.awaits_nodes()) nodes.insert(run.nodes());
      }
    }
  }
  std::erase_if(watched_, [&](const auto& entry) { return now - entry.second > stays_watched; });
  const auto lately_active = std::views::keys(watched_);
  std::set<std::string> owners{lately_active.begin(), lately_active.end()};
  // With nobody to watch, one user's jobs are the cheapest sign of life.
  for (const auto& [name, tenant] : site_.config.tenants) {
    if (sweeps || owners.empty()) owners.insert(tenant.user);
  }
  return {.users = foreign_jobs_.users(),
          .nodes = {nodes.begin(), nodes.end()},
          .owners = {owners.begin(), owners.end()},
          .with_steps = slurm_.gives_grace && jobs_.active_count() > 0};
}

void QueuePoller::watch() {
  if (clock_.ticks() < next_view_at()) return;
  asked_at_ = clock_.ticks();
  const bool was_out = slurm_.outage.active();
  // Never twice in a row by the clock alone, so that the cost of a plain view stays known.
  const bool sweeps = std::exchange(slurm_.sweep_wanted, false) || was_out ||
                      (*asked_at_ >= sweep_at_ && slurm_.last_sweep != slurm_.last_view);
  slurm_.view_wanted = false;
  const bool is_releasing = releasing_ || std::ranges::any_of(interventions_, lets_start);
  const auto answer = [=, this, number = slurm_.next_view++](Result<QueueView> view) {
    viewed_at_ = clock_.ticks();
    const bool was_slow = *viewed_at_ - *std::exchange(asked_at_, std::nullopt) >= slow_answer;
    if (view) {
      if (was_out && !slurm_.survey_owed) slurm_.outage.recovered(clock_.ticks());
      note_cost(view->took, number, sweeps);
      take_controller(*view, was_out || was_slow);
      take(*view, number, is_releasing);
    } else {
      slurm_.outage.failed(view.error(), clock_.ticks());
      interventions_.clear();
    }
    if (view && !was_out && number % views_per_review != 0) return;
    for (const Job* job : jobs_.active()) jobs_.touch(*job);
  };
  scheduler_.watch(next_query(sweeps), answer);
}

void QueuePoller::note_cost(Millis took, std::int64_t number, bool was_sweep) {
  const Ticks now = clock_.ticks();
  last_rest_ = rest();
  recent_costs_.at(static_cast<std::size_t>(number) % recent_costs_.size()) = took;
  rested_at_ = std::clamp(rested_at_, now - saved_rest_max, now) + rest();
  if (!was_sweep) return;
  slurm_.last_sweep = number;
  slurm_.sweep_wanted = false;  // Whoever needs a later one asks again.
  // One answer may have waited out a stall.
  const Millis extra =
      std::min(took, std::exchange(sweep_cost_, took)) - std::ranges::min(recent_costs_);
  sweep_at_ = now + std::clamp(extra * sweep_interval_per_cost, sweep_interval, interval_max);
}

void QueuePoller::take_controller(const QueueView& view, bool was_silent) {
  Controller now{.now = view.now,
                 .started = view.controller_started,
                 .has_accounting = view.has_accounting,
                 .rewrites_jobs = view.rewrites_jobs,
                 .has_prolog = view.has_prolog,
                 .in_charge_since = view.controller_started,
                 .hidden_prolog_seconds = view.hidden_prolog_seconds,
                 .silent_until = view.controller_started,
                 .ranks_by_age = view.ranks_by_age,
                 .rest = std::chrono::ceil<Seconds>(last_rest_)};
  const std::optional<Controller> before = slurm_.controller;
  if (!before) {
    if (was_silent) {
      const Timestamp began = now.now - std::chrono::floor<Seconds>(clock_.ticks() - began_at_);
      now.silent_until = now.now;
      // One that has just started was down for longer. An older one may be a backup.
      if (now.started < began) {
        now.silent_from = began;
        now.in_charge_since = now.now;
      }
    }
    slurm_.controller = now;
    return;
  }
  const bool is_another = before->started != now.started;
  if (is_another) {
    // A backup may have been started long before it took over.
    if (now.started < before->now) now.in_charge_since = now.now;
    slurm_.sweep_wanted = true;
    log::warn("slurmctld restarted, or its backup took over; checking what it remembers");
  } else {
    now.in_charge_since = before->in_charge_since;
  }
  now.silent_from = before->silent_from;
  now.silent_until = before->silent_until;
  if (was_silent || is_another) {
    const bool goes_on = before->silent_from != Timestamp{} &&
                         before->now <= before->silent_until + end_report_delay;
    if (!goes_on) now.silent_from = before->now;
    now.silent_until = now.now;
  }
  slurm_.controller = now;
}

void QueuePoller::take(QueueView& view, std::int64_t number, bool was_releasing) {
  slurm_.viewed_at = clock_.ticks();
  slurm_.cluster = view.cluster;
  slurm_.last_view = number;
  interventions_ = foreign_jobs_.screen(view);

  const bool is_mute = clock_.ticks() - acted_at_ > overdue_after;
  auto grouped = by_request(view.jobs);
  const Deferrals deferrals{site_.config, closures_, jobs_.active()};
  for (const Job* job : jobs_.active()) {
    auto rows = grouped.extract(job->row().digest);
    if (!job->attempt_in_flight() && number >= job->seen.first_useful_view) {
      const auto before = queued_look(*job);
      jobs_.annotate(*job, [&](Job& shown) {
        shown.seen.deferral = deferrals.of(shown);
        take(shown, rows ? std::move(rows.mapped()) : std::vector<const SlurmJob*>{});
        shown.seen.is_all_held &= !was_releasing && !shown.seen.awaits_release;
        learn_from_view_of_nodes(shown, view, number);
        if (is_mute && view.has_prolog) doubt_launches(shown);
      });
      if (before && before == queued_look(*job)) continue;
    }
    jobs_.touch(*job);
  }
  for (const auto& [digest, rows] : grouped) take_strays(digest, rows);
}

void QueuePoller::take(Job& job, std::vector<const SlurmJob*> rows) {
  // While the user directory is down, we cannot tell whose these are.
  if (std::ranges::any_of(rows, [](const SlurmJob* row) { return row->user.empty(); })) return;
  std::erase_if(rows, [&](const SlurmJob* row) { return !is_record_of(job, *row, site_); });

  job.seen.is_journal_current = markets_.is_open(job.row().market);
  job.seen.least_nice = std::min<std::int64_t>(nice_of(job, site_.config, *slurm_.controller), 0);
  for (Intervention& each : observe(job, rows, *slurm_.controller)) {
    interventions_.push_back(std::move(each));
  }
  if (!warned_of_unknown_state_ &&
      std::ranges::count(rows, SlurmState::unknown, &SlurmJob::state) > 0) {
    warned_of_unknown_state_ = true;
    log::error("job {}: Slurm shows a state that this version does not know; it counts as running",
               job.row().id);
  }

  const auto stuck = std::ranges::find_if(rows, &SlurmJob::unstartable);
  if (stuck == rows.end()) {
    job.seen.unstartable_since.reset();
  } else if (!job.seen.unstartable_since) {
    job.seen.unstartable_since = clock_.ticks();
  } else if (clock_.ticks() - *job.seen.unstartable_since >=
             site_.config.limits.unstartable_after) {
    jobs_.stop(job, JobState::rejected,
               {ReasonCode::unstartable,
                "Slurm took it but cannot start it: " + explain_pending((*stuck)->reason).text});
  }
}

// Records of a job that is not active: an attempt that landed late, one that a crash of the
// controller brought back, or one from before the journal was restored. Another site's daemon on
// the same cluster has jobs here too, and those are not in our journal.
void QueuePoller::take_strays(const Digest& digest, const std::vector<const SlurmJob*>& rows) {
  if (std::ranges::all_of(rows, has_ended, &SlurmJob::state) || jobs_.find(digest)) return;
  const auto read = journal_.read([&]() -> Result<void> {
    const auto known = journal_.job(digest);
    for (const SlurmJob* row : rows) {
      if (!known || has_ended(row->state) || row->user != known->row.user) continue;
      if (Job* job = jobs_.load(digest)) {
        job->doubt_history();
        jobs_.look_for(*job);
        break;
      }
      log::debug("job {}: cancelling Slurm job {}, which outlived it", known->row.id,
                 std::to_underlying(row->id));
      interventions_.push_back({row->token, row->user, row->job});
    }
    return {};
  });
  if (!read) log::debug("cannot look up a stray Slurm job: {}", read.error().cause);
}

void QueuePoller::act() {
  acted_at_ = clock_.ticks();
  if (!intervening_ && !interventions_.empty() && intervention_outage_.may_try(clock_.ticks())) {
    intervening_ = true;
    // Those about a yield go alone, since no other order's failure may hide that they were heard.
    auto orders = std::exchange(interventions_, {});
    const auto others = std::ranges::stable_partition(
        orders, [](const Intervention& order) { return order.restart.has_value(); });
    if (others.size() < orders.size()) {
      interventions_.assign(others.begin(), others.end());
      orders.erase(others.begin(), others.end());
    }
    releasing_ = std::ranges::any_of(orders, lets_start);
    scheduler_.intervene(orders, [this, orders](Result<void> done) {
      intervening_ = releasing_ = false;
      if (done) {
        note_signals(orders);
        intervention_outage_.recovered(clock_.ticks());
      } else {
        intervention_outage_.failed(done.error(), clock_.ticks());
      }
    });
  }
}

void QueuePoller::note_signals(const std::vector<Intervention>& done) {
  for (const Intervention& order : done) {
    Job* job = order.act == Act::signal ? jobs_.touch(parse_token(order.token)->digest) : nullptr;
    if (!job) continue;
    for (Run& run : job->task(order.tasks.empty() ? 0 : order.tasks.front()).runs()) {
      if (run.token() != order.token) continue;
      if (order.restart == run.restart()) run.note_warning(slurm_.time_at(clock_.ticks()));
      if (!order.restart && run.seen.pulse) ++run.seen.pings;
    }
  }
}

}  // namespace spillway

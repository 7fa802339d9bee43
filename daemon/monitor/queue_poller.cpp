#include "daemon/monitor/queue_poller.hpp"

#include <algorithm>

#include "adapters/log/log.hpp"
#include "daemon/job/guard.hpp"
#include "daemon/job/observation.hpp"
#include "daemon/job/presence.hpp"
#include "daemon/job/tenant_status.hpp"

namespace spillway {
namespace {

constexpr Millis hurried_interval{100};
constexpr Millis busy_interval{500};
constexpr Millis idle_interval{10'000};
constexpr Millis interval_max{60'000};
constexpr Millis slow_answer{3000};
constexpr int interval_per_cost = 50;  // So that our queries take 2% of the controller's time.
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
  if (watching_) return Ticks::max();
  if (!viewed_at_) return {};
  if (slurm_.outage.active())
    return std::max(slurm_.outage.retry_at(), *viewed_at_ + busy_interval);
  Millis interval = jobs_.active_count() > 0 ? busy_interval : idle_interval;
  if (slurm_.view_wanted) interval = hurried_interval;
  return *viewed_at_ + std::max(rest(), interval);
}

Millis QueuePoller::rest() const {
  return std::min(std::ranges::min(recent_costs_) * interval_per_cost, interval_max);
}

QueueQuery QueuePoller::query() const {
  std::set<std::string> nodes;
  for (const Job* job : jobs_.active()) {
    for (const auto& [index, task] : job->tasks()) {
      for (const Run& run : task.runs()) {
        if (run.awaits_nodes()) nodes.insert(run.nodes());
      }
    }
  }
  return {foreign_jobs_.users(), {nodes.begin(), nodes.end()}};
}

void QueuePoller::watch() {
  if (clock_.ticks() < next_view_at()) return;
  watching_ = true;
  slurm_.view_wanted = false;
  const bool was_out = slurm_.outage.active();
  scheduler_.watch(query(), [this, was_out, number = slurm_.next_view++,
                             asked_at = clock_.ticks()](Result<QueueView> view) {
    watching_ = false;
    viewed_at_ = clock_.ticks();
    if (view) {
      if (was_out && !slurm_.survey_owed) slurm_.outage.recovered(clock_.ticks());
      take_controller(*view, was_out || clock_.ticks() - asked_at >= slow_answer);
      take(*view, number);
    } else {
      slurm_.outage.failed(view.error(), clock_.ticks());
      interventions_.clear();
    }
    if (view && !was_out && number % views_per_review != 0) return;
    for (const Job* job : jobs_.active()) jobs_.touch(*job);
  });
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
                 .rest = std::chrono::ceil<Seconds>(rest())};
  const auto before = std::exchange(slurm_.controller, now);
  if (!before) return;
  const bool is_another = before->started != now.started;
  if (is_another) {
    // A backup may have been started long before it took over.
    if (now.started < before->now) now.in_charge_since = now.now;
    log::warn("slurmctld restarted, or its backup took over; checking what it remembers");
  } else {
    now.in_charge_since = before->in_charge_since;
  }
  now.silent_from = before->silent_from;
  now.silent_until = before->silent_until;
  if (was_silent || is_another) {
    if (before->now > before->silent_until + end_report_delay) now.silent_from = before->now;
    now.silent_until = now.now;
  }
  slurm_.controller = now;
}

void QueuePoller::take(QueueView& view, std::int64_t number) {
  slurm_.viewed_at = clock_.ticks();
  slurm_.cluster = view.cluster;
  recent_costs_.at(static_cast<std::size_t>(number) % recent_costs_.size()) = view.took;
  slurm_.last_view = number;
  slurm_.local_pending = std::move(view.local_pending);
  interventions_ = foreign_jobs_.screen(view);

  auto grouped = by_request(view.jobs);
  for (const Job* job : jobs_.active()) {
    auto rows = grouped.extract(job->row().digest);
    if (!job->attempt_in_flight() && number >= job->seen.first_useful_view) {
      const auto before = queued_look(*job);
      jobs_.annotate(*job, [&](Job& shown) {
        take(shown, rows ? std::move(rows.mapped()) : std::vector<const SlurmJob*>{});
        learn_from_view_of_nodes(shown, view, number);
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

  const auto& classes = site_.config.classes;
  if (const auto own = classes.find(job.request().spec.priority_class); own != classes.end())
    job.seen.least_nice = std::min<std::int64_t>(own->second.nice, 0);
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
  if (!intervening_ && !interventions_.empty() && intervention_outage_.may_try(clock_.ticks())) {
    intervening_ = true;
    const auto orders = std::exchange(interventions_, {});
    scheduler_.intervene(orders, [this, orders](Result<void> done) {
      intervening_ = false;
      if (done) {
        count_pings(orders);
        intervention_outage_.recovered(clock_.ticks());
      } else {
        intervention_outage_.failed(done.error(), clock_.ticks());
      }
    });
  }
}

void QueuePoller::count_pings(const std::vector<Intervention>& done) {
  for (const Intervention& order : done) {
    Job* job = order.act == Act::signal ? jobs_.touch(parse_token(order.token)->digest) : nullptr;
    if (!job) continue;
    for (Run& run : job->task(order.tasks.empty() ? 0 : order.tasks.front()).runs()) {
      if (run.seen.pulse && run.token() == order.token) ++run.seen.pings;
    }
  }
}

}  // namespace spillway

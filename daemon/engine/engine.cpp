#include "daemon/engine/engine.hpp"

#include <algorithm>

#include "daemon/job/guard.hpp"
#include "daemon/state/damage.hpp"

namespace spillway {
namespace {

constexpr Millis pause_max{1000};
constexpr Millis troubled_pause{250};
constexpr Millis busy_pause{50};  // Replies gather for so long, and then share a commit.

bool is_ending(const Job& job) {
  return std::ranges::all_of(std::views::values(job.tasks()), [&](const Task& task) {
    return task.outcome() || stop_of(job, task);
  });
}

}  // namespace

Millis Engine::step() {
  // Another daemon serves the site, so this one only asks whether that is still so.
  if (std::ranges::any_of(markets_.all(), &MarketLink::is_displaced)) {
    for (MarketLink& link : markets_.all()) {
      if (link.is_displaced()) link.act();
    }
    return pause_max;
  }
  set_aside_damage();
  if (const Millis early = stepped_at_ + busy_pause - clock_.ticks();
      early > Millis{} && dispatcher_.is_busy() && !journal_outage_.active()) {
    dispatcher_.submit_first_attempts();
    return early;
  }
  stepped_at_ = clock_.ticks();

  if (journal_outage_.may_try(clock_.ticks()) && save()) act();
  poll();
  return pause();
}

bool Engine::save() {
  const auto committed = journal_.write([&]() -> Result<void> {
    decide();
    return {};
  });
  const bool goes_on = committed || !is_on(Guard::commit_first);
  goes_on ? note_commit() : journal_outage_.failed(committed.error(), clock_.ticks());
  return goes_on;
}

// One transaction, in which nothing leaves the daemon.
void Engine::decide() {
  take_news();     // Requests and cancels from the markets, alarms, and inputs that are in place.
  advance_jobs();  // Each touched job: its conditions, its tasks' ends, and its meters.
  admit_jobs();    // Those that the limits have room for get an attempt.
  report_jobs();   // What each tenant is to be told.
  journal_jobs();
  sign_reports();  // Readings become signed usage records.
}

void Engine::take_news() {
  if (journal_outage_.active()) {
    // The journal has none of what the failed steps decided.
    jobs_.save_touched();
    admission_.reload_queues();
  }
  live_config_.note_maintenance(clock_.now());
  removals_.finish_due();
  admission_.begin();
  for (MarketLink& link : markets_.all()) {
    for (const FeedEntry& wish : link.take_feed())
      logs_.follow(link.name(), {wish.request, wish.task});
    link.expire_waiting();
  }
  start_conditions_.wake();
  input_staging_.take_results();
}

void Engine::advance_jobs() {
  for (Job* job : jobs_.touched()) {
    advance(*job);
    admission_.count(*job);
  }
}

void Engine::advance(Job& job) {
  if (job.phase() == Phase::finished) return;
  if (job.progress().proposal) amender_.review(job, knows_all_use());
  start_conditions_.review(job);
  deadlines_.enforce(job, markets_.agreed_time(job));
  if (job.phase() == Phase::waiting && !never_sent(job) && is_ending(job)) jobs_.look_for(job);
  for (const TaskIndex ended : task_finisher_.conclude(job)) logs_.task_ended(job, ended);
  amender_.report(job);

  // Drafts pile up in memory while the journal is out.
  const auto which = journal_outage_.active() ? Metering::WhichRuns::ended_runs_only
                                              : Metering::WhichRuns::all_that_is_due;
  for (ReportDraft& draft : metering_.read(job, which)) {
    if (draft.reading && draft.reading->last) logs_.run_ended(job, draft.reading->task);
    markets_.add_draft(job, std::move(draft));
  }
  if (all_tasks_ended(job)) return jobs_.finish(job);

  metering_.enforce_ceiling(job);
  accounting_.consider(job);
  dispatcher_.consider(job);
}

void Engine::admit_jobs() {
  dispatcher_.retry();
  if (knows_all_use()) admission_.admit();
}

void Engine::report_jobs() {
  for (Job* job : jobs_.touched()) {
    // Admission may have loaded it, and found that it cannot go on.
    if (never_sent(*job) && (job->stop() || is_expired(*job))) advance(*job);
    dispatcher_.explain(*job, admission_);
    if (!journal_outage_.active() || job->phase() == Phase::finished) markets_.report_status(*job);
    input_staging_.consider(*job);
  }
}

void Engine::journal_jobs() {
  jobs_.save_touched();
  for (const Job* job : jobs_.touched()) retention_.consider(*job);
  start_conditions_.pass_on_news();
  input_staging_.refill();
  logs_.save();
}

void Engine::sign_reports() {
  const std::set<Digest> charged = markets_.seal();
  for (const Job* job : jobs_.touched())
    admission_.recount_cost(*job, charged.contains(job->row().digest));
  if (live_config_.unsaved()) journal_.save_controls(to_json(live_config_.controls()));
  audit_.save();
  capacity_.save();
}

void Engine::note_commit() {
  journal_outage_.recovered(clock_.ticks());
  audit_.committed();
  capacity_.committed();
  live_config_.committed();
  if (std::exchange(announced_, live_config_.version()) != live_config_.version()) {
    ports_.announce(site_);
    input_staging_.notice_tenants();
    retention_.notice_tenants();
    offers_.publish();
  }
  jobs_.committed();
  logs_.committed();
  input_staging_.committed();
  markets_.committed();
}

// What may happen only once its cause is in the journal.
void Engine::act() {
  dispatcher_.act();
  amender_.act();
  task_finisher_.act();
  queue_poller_.act();
  foreign_jobs_.search_accounting();
  logs_.act();
  input_staging_.act();
  retention_.act();
  idle_watch_.act();
}

// What goes on even while the journal cannot be written, since Slurm forgets.
void Engine::poll() {
  offers_.notice_trouble(journal_outage_, workspace_view_, !queue_poller_.problem().empty());
  offers_.notice_crowding();
  for (MarketLink& link : markets_.all()) link.act();
  queue_poller_.watch();
  local_jobs_.act(jobs_.active_count() > 0 || admission_.has_waiting());
  node_prober_.act();
  disk_watch_.act();
  accounting_.act();
  offers_.survey();
}

Millis Engine::pause() const {
  const bool can_work = !journal_outage_.active();
  Millis longest = can_work ? pause_max : troubled_pause;
  if (can_work && (jobs_.has_touched() || start_conditions_.has_work())) longest = {};
  for (const MarketLink& link : markets_.all()) {
    if (link.outage().active()) longest = std::min(longest, troubled_pause);
    if (can_work && link.has_work()) longest = {};
  }
  const Ticks work_at = can_work ? admission_.next_work_at() : Ticks::max();
  return std::clamp(std::min(queue_poller_.next_view_at(), work_at) - clock_.ticks(), Millis{},
                    longest);
}

bool Engine::is_expired(const Job& job) const {
  return deadlines_.is_expired(job, markets_.agreed_time(job));
}

bool Engine::knows_all_use() {
  // Jobs that a restored journal lacks count once the feed has named them and a view has shown
  // them.
  if (std::ranges::any_of(markets_.all(), &MarketLink::has_lost_history)) {
    first_complete_view_ = slurm_.next_view;
    return false;
  }
  slurm_.sweep_wanted |= slurm_.last_sweep < first_complete_view_;
  // What a failed step charged is in no sum until a step has been committed.
  return slurm_.last_sweep >= first_complete_view_ && slurm_.answers() &&
         !journal_outage_.active() && !local_jobs_.is_out_of_date();
}

Engine::Engine(const Site& site, Ports ports)
    : ports_(std::move(ports)),
      live_config_(site),
      admission_(clock_, journal_, live_config_, slurm_, jobs_, audit_, closures_,
                 {.is_clear = [this](const QueueKey& queue) { return dispatcher_.may_send(queue); },
                  .is_expired = [this](const Job& job) { return is_expired(job); },
                  .send = [this](Job& job) { dispatcher_.begin_attempt(job); }}) {}

Result<std::unique_ptr<Engine>> Engine::start(const Site& site, Ports ports) {
  std::unique_ptr<Engine> engine{new Engine(site, std::move(ports))};
  auto loaded = engine->load();
  while (!loaded && engine->set_aside_damage()) loaded = engine->load();
  if (!loaded) return fail(loaded.error());
  engine->ports_.announce(engine->site_);
  return engine;
}

Result<void> Engine::load() {
  return journal_.read([&] {
    live_config_.adopt(intact(from_json<Controls>(journal_.controls())));
    markets_.open(ports_.markets);
    for (const Digest& digest : journal_.active_jobs()) jobs_.load(digest);
    admission_.reload_queues();
    admission_.reload_submits();
    return check_users(site_.config);
  });
}

bool Engine::set_aside_damage() {
  bool any = false;
  for (const auto& [digest, cause] : journal_.take_damage()) {
    const auto market =
        journal_.write([&, &job = digest, &why = cause]() -> Result<std::optional<std::string>> {
          return set_aside_damaged(journal_, jobs_, audit_, clock_.now(), job, why);
        });
    any |= market.has_value();
    if (MarketLink* link = markets_.find(market.value_or(std::nullopt).value_or("")))
      link->follow_from_start();
  }
  return any;
}

}  // namespace spillway

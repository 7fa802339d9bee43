#include "daemon/engine.hpp"

#include <algorithm>

#include "adapters/log/log.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "daemon/admission/closures.hpp"
#include "daemon/bookkeeper.hpp"
#include "daemon/damage.hpp"
#include "daemon/deadlines.hpp"
#include "daemon/job/billing.hpp"
#include "daemon/job/summary.hpp"
#include "daemon/offer.hpp"

namespace spillway {
namespace {

constexpr Millis pause_max{1000};
constexpr std::int64_t set_aside_shown = 20;
constexpr Millis troubled_pause{250};
constexpr Millis busy_pause{50};        // Replies gather for so long, and then share a commit.
constexpr Seconds trouble_patience{5};  // Shorter trouble does not show in the offer.
constexpr Seconds survey_interval{15};  // How fresh the free capacity on offer is.

// Only as its own user can a job be cancelled or its claims read.
Result<void> check_tenants(const Config& config, const std::vector<Job*>& active) {
  for (const Job* job : active) {
    const auto tenant = config.tenants.find(job->row.tenant);
    if ((never_sent(*job) && job->flight == Flight::none) ||
        (tenant != config.tenants.end() && tenant->second.user == job->row.user))
      continue;
    return fail(Reason::conflict,
                fmt::format("job {} of tenant {} is in Slurm as user {}, which the config no "
                            "longer gives that tenant",
                            job->row.id, job->row.tenant, job->row.user),
                fmt::format("keep [tenants.{}] with user = \"{}\" until its jobs have ended",
                            job->row.tenant, job->row.user));
  }
  return {};
}

bool is_ending(const Job& job) {
  return std::ranges::all_of(job.tasks, [&](const auto& entry) {
    return entry.second.outcome || stop_of(job, entry.second);
  });
}

}  // namespace

Engine::Engine(const Site& site, Ports ports)
    : context_(site, std::move(ports)),
      watcher_(context_),
      archivist_(context_),
      inspector_(context_, archivist_),
      dispatcher_(
          context_,
          [this](const std::string& market) {
            const MarketLink* link = link_of(market);
            return link && link->open() && !link->has_unsealed();
          },
          [this](const Job& job) { return is_expired(context_, job, agreed_time(job)); }),
      logs_(context_),
      sequencer_(context_),
      stager_(context_),
      housekeeper_(context_),
      idle_watch_(context_),
      disk_watch_(context_),
      console_(context_) {}

Result<std::unique_ptr<Engine>> Engine::start(const Site& site, Ports ports) {
  std::unique_ptr<Engine> engine{new Engine(site, std::move(ports))};
  Context& context = engine->context_;
  const auto load = [&]() -> Result<void> {
    context.regime.adopt(intact(from_json<Controls>(context.ports.journal.controls())));
    for (const auto& [name, market] : context.ports.markets) {
      engine->links_.try_emplace(name, context, name, *market);
    }
    for (const Digest& digest : context.ports.journal.active_jobs()) context.load(digest);
    engine->admission().reload_queues();
    engine->admission().reload_submits();
    return check_tenants(context.site.config, context.jobs.active());
  };
  auto loaded = context.ports.journal.read(load);
  while (!loaded && engine->set_aside_damage()) loaded = context.ports.journal.read(load);
  if (!loaded) return fail(loaded.error());
  context.ports.announce(context.site);
  return engine;
}

const MarketLink* Engine::link_of(const std::string& market) const {
  const auto found = links_.find(market);
  return found == links_.end() ? nullptr : &found->second;
}

bool Engine::set_aside_damage() {
  Journal& journal = context_.ports.journal;
  bool any = false;
  for (const auto& [digest, cause] : journal.take_damage()) {
    const auto market =
        journal.write([&, &job = digest, &why = cause]() -> Result<std::optional<std::string>> {
          return set_aside_damaged(context_, job, why);
        });
    any |= market.has_value();
    const auto link = links_.find(market.value_or(std::nullopt).value_or(""));
    if (link != links_.end()) link->second.follow_from_start();
  }
  return any;
}

bool Engine::save() {
  const auto committed = context_.ports.journal.write([&]() -> Result<void> {
    decide();
    return {};
  });
  if (!committed) {
    journal_outage_.failed(committed.error(), context_.ticks());
    return false;
  }
  journal_outage_.recovered(context_.ticks());
  drafts_.clear();
  context_.unsaved_audit.clear();
  context_.regime.committed();
  if (std::exchange(announced_, context_.regime.version()) != context_.regime.version()) {
    context_.ports.announce(context_.site);
    stager_.notice_tenants();
    housekeeper_.notice_tenants();
    offer();
  }
  context_.jobs.committed();
  logs_.committed();
  stager_.committed();
  for (auto& [name, link] : links_) link.committed();
  return true;
}

Millis Engine::step() {
  if (std::ranges::any_of(links_, [](const auto& link) { return link.second.is_displaced(); })) {
    for (auto& [name, link] : links_) {
      if (link.is_displaced()) link.act();
    }
    return pause_max;
  }
  set_aside_damage();
  if (const Millis early = stepped_at_ + busy_pause - context_.ticks();
      early > Millis{} && dispatcher_.is_busy() && !journal_outage_.active()) {
    dispatcher_.submit_first_attempts();
    return early;
  }
  stepped_at_ = context_.ticks();
  if (journal_outage_.may_try(context_.ticks()) && save()) {
    dispatcher_.act();
    inspector_.act();
    watcher_.act();
    logs_.act();
    stager_.act();
    housekeeper_.act();
    idle_watch_.act();
    disk_watch_.act();
  }
  notice_trouble();
  for (auto& [name, link] : links_) link.act();
  watcher_.watch();
  archivist_.act();
  survey();

  Millis pause = journal_outage_.active() ? troubled_pause : pause_max;
  const bool has_work = context_.jobs.has_touched() || sequencer_.has_work();
  if (!journal_outage_.active() && has_work) pause = {};
  for (const auto& [name, link] : links_) {
    if (link.outage().active()) pause = std::min(pause, troubled_pause);
    if (link.has_work() && !journal_outage_.active()) pause = {};
  }
  const Ticks work_at = journal_outage_.active() ? Ticks::max() : admission().next_work_at();
  return std::clamp(std::min(watcher_.next_view_at(), work_at) - context_.ticks(), Millis{}, pause);
}

void Engine::decide() {
  if (journal_outage_.active()) {
    // The journal has none of what the failed steps decided.
    context_.jobs.save_touched();
    admission().reload_queues();
  }
  context_.regime.note_maintenance(context_.ports.clock.now());
  admission().begin();
  for (auto& [name, link] : links_) {
    for (const FeedEntry& wish : link.take_feed()) logs_.follow(name, {wish.request, wish.task});
    link.expire_waiting();
  }
  sequencer_.wake();
  stager_.take_results();
  for (Job* job : context_.jobs.touched()) {
    advance(*job);
    admission().count(*job);
  }
  dispatcher_.dispatch();
  if (knows_all_use()) admission().admit();
  for (Job* job : context_.jobs.touched()) {
    // Admission may have loaded it, and found that it cannot go on.
    if (never_sent(*job) && job->row.phase != Phase::finished &&
        (job->stop || is_expired(context_, *job, agreed_time(*job)))) {
      advance(*job);
    }
    dispatcher_.explain(*job);
    report(*job);
    stager_.consider(*job);
  }
  context_.jobs.save_touched();
  for (const Job* job : context_.jobs.touched()) housekeeper_.consider(*job);
  sequencer_.pass_on_news();
  stager_.refill();
  logs_.save();
  for (auto& [name, link] : links_) link.seal(drafts_[name]);
  for (const auto& [market, drafts] : drafts_) {
    if (link_of(market)) continue;  // The rest wait until their market is configured again.
    for (const Draft& draft : drafts) context_.ports.journal.add_draft(market, to_json(draft));
  }
  settle();
}

bool Engine::knows_all_use() {
  // Jobs that a restored journal lacks count once the feed has named them and a view has shown
  // them.
  if (std::ranges::any_of(links_,
                          [](const auto& link) { return link.second.has_lost_history(); })) {
    first_complete_view_ = context_.next_view;
    return false;
  }
  context_.view_wanted |= context_.next_view <= first_complete_view_;
  // What a failed step charged is in no sum until a step has been committed.
  return context_.last_view >= first_complete_view_ && context_.slurm_answers() &&
         !journal_outage_.active();
}

void Engine::settle() {
  std::set<Digest> charged;
  for (const auto& [market, drafts] : drafts_) {
    for (const Draft& draft : drafts) {
      if (draft.blank) charged.insert(draft.blank->request);
    }
  }
  for (const Job* job : context_.jobs.touched())
    admission().settle(*job, charged.contains(job->row.digest));
  Journal& journal = context_.ports.journal;
  if (context_.regime.unsaved()) journal.save_controls(to_json(context_.regime.controls()));
  for (const AuditEntry& entry : context_.unsaved_audit) journal.add_audit(entry);
}

std::optional<Timestamp> Engine::agreed_time(const Job& job) const {
  const MarketLink* link = link_of(job.row.market);
  return link ? link->agreed_time() : std::nullopt;
}

void Engine::advance(Job& job) {
  if (job.row.phase == Phase::finished) return;
  sequencer_.review(job);
  enforce_deadlines(context_, job, agreed_time(job));
  if (job.row.phase == Phase::waiting && !never_sent(job) && is_ending(job)) {
    context_.jobs.set_phase(job, Phase::active);
    context_.await_view(job);
  }
  for (const TaskIndex index :
       disk_watch_.holds_up(job) ? std::vector<TaskIndex>{} : inspector_.conclude(job)) {
    disk_watch_.excuse_if_broken(job, job.tasks.at(index));
    const Status& outcome = *job.tasks.at(index).outcome;
    // A run that Slurm forgot has no start time, yet it has a log.
    if (outcome.started_at || outcome.exit_code || outcome.state == JobState::lost) {
      logs_.task_ended({job.row.digest, index});
    }
  }

  if (job.in_view) {
    // Drafts pile up in memory while the journal is out, so only those that close a run are made.
    const auto interval = journal_outage_.active()
                              ? std::nullopt
                              : std::optional{context_.site.config.metering.interval};
    for (auto& [index, task] : job.tasks) {
      for (Reading& reading : take_readings(job, index, task, *context_.controller, interval)) {
        drafts_[job.row.market].push_back(
            {.reading = std::move(reading), .blank = blank_record(job)});
      }
    }
  }
  if (all_tasks_ended(job)) {
    context_.jobs.set_phase(job, Phase::finished);
    return;
  }
  if (!job.stop && accrued(job) > job.request.ceiling) {
    context_.stop(job, JobState::cancelled,
                  fmt::format("it reached its cost ceiling of {}", to_string(job.request.ceiling)));
  }
  archivist_.consider(job);
  dispatcher_.consider(job);
}

void Engine::report(Job& job) {
  if (journal_outage_.active() && job.row.phase != Phase::finished) return;
  const JobState before = job.reported.state;
  auto reports =
      take_reports(job, context_.controller.value_or(Controller{}), context_.ports.clock.now());
  if (!reports.empty() && ended_as_one(job))
    reports = {{job.row.digest, reports.back().at, job.reported}};
  for (StatusReport& status : reports) {
    status.status.reason = shortened(status.status.reason, limits::reason_bytes);
    drafts_[job.row.market].push_back({.status = std::move(status)});
  }
  const Status& now = job.reported;
  if (now.state == before) return;
  log::info("job {}: {}{}{}", job.row.id, name_of(now.state), now.reason.empty() ? "" : ": ",
            now.reason);
  if (now.state == JobState::rejected)
    context_.audit("refused", job.row.tenant, job.row.id, now.reason);
  if (is_final(now.state)) ++context_.events[fmt::format("ended_{}", name_of(now.state))];
}

void Engine::survey() {
  const bool due = context_.survey_owed
                       ? context_.slurm.may_try(context_.ticks())
                       : context_.ticks() >= survey_at_ && context_.slurm_answers();
  if (surveying_ || !due) return;
  surveying_ = true;
  context_.ports.scheduler.survey([this, owed = context_.survey_owed](Result<Cluster> cluster) {
    surveying_ = false;
    survey_at_ = context_.ticks() + survey_interval;
    if (!cluster) return context_.slurm_stalled(cluster.error());
    if (owed) context_.survey_owed = false;

    cluster_ = std::move(*cluster);
    context_.partitions = cluster_->partitions;
    offer();
  });
}

void Engine::notice_trouble() {
  std::string trouble;
  if (journal_outage_.active()) trouble = "it cannot write its journal";
  if (context_.slurm.active()) trouble = "its Slurm does not answer";
  if (trouble.empty()) working_at_ = context_.ticks();
  if (context_.ticks() - working_at_ < trouble_patience) trouble.clear();
  if (std::exchange(trouble_, trouble) != trouble) offer();
}

void Engine::offer() {
  const Config& config = context_.site.config;
  const auto complete = [&](Offering offering) {
    add_access(offering, context_);
    offering.version = SPILLWAY_VERSION;
    offering.features = own_features();
    offering.trouble = trouble_;
    return offering;
  };
  if (cluster_) {
    std::vector<std::string> problems;
    const Offering offering = complete(make_offering(config, *cluster_, problems));
    if (problems != offer_problems_) {
      for (const std::string& problem : problems) log::warn("{}", problem);
    }
    offer_problems_ = std::move(problems);
    for (auto& [name, link] : links_) link.offer(offering);
    return;
  }
  // Slurm has not answered since the start, and the market still shows the last offer as working.
  for (auto& [name, link] : links_) {
    if (trouble_.empty() || !link.last_terms()) continue;
    Offering last = *link.last_terms();
    std::erase_if(last.partitions,
                  [&](const Partition& each) { return !config.partitions.contains(each.name); });
    last.limits = config.limits.bounds;
    last.maintenance = config.maintenance;
    link.offer(complete(std::move(last)));
  }
}

Result<AdminAnswer> Engine::answer(const AdminCommand& command) {
  if (command.verb > Verb::limits) {
    // The latest view may hold the last of a month's use.
    if (command.verb == Verb::close_month && !save()) return fail(journal_outage_.error());
    const auto link = links_.find(command.market.empty() ? ledger_market : command.market);
    if (command.verb > Verb::reload && link == links_.end())
      return fail(Reason::not_found, "the daemon does not sell on that market",
                  "restart it if its config has changed");
    if (command.verb == Verb::sign_head) {
      auto head = link->second.sign_head(command.subject);
      return head ? Result<AdminAnswer>{{.message = std::move(*head)}} : fail(head.error());
    }
    auto message = command.verb > Verb::reload ? keep_books(context_, link->second, command)
                                               : console_.obey(command);
    if (!message) return fail(message.error());
    return AdminAnswer{.message = std::move(*message)};
  }
  auto current = status();
  if (!current) return fail(current.error());
  return context_.ports.journal.read([&]() -> Result<AdminAnswer> {
    AdminAnswer answer{.status = std::move(*current)};
    if (command.verb == Verb::limits) console_.mark_changes(answer.limits = admission().limits());
    return answer;
  });
}

Result<std::optional<JobAuthor>> Engine::author_of(const std::string& tenant,
                                                   const std::string& folder_name) {
  Journal& journal = context_.ports.journal;
  return journal.read([&]() -> Result<std::optional<JobAuthor>> {
    for (const Digest& digest :
         journal.digests_from(folder_name.substr(folder_name.rfind('-') + 1))) {
      const auto row = journal.job(digest);
      if (row->tenant != tenant || folder_of(*row).name != folder_name) continue;
      const JobRequest request = read_request(journal, digest);
      return JobAuthor{request.request_id, last_grant_of(request)};
    }
    return std::nullopt;
  });
}

Result<void> Engine::check(const Site& filed) {
  return check_tenants(context_.regime.with(filed).config, context_.jobs.active());
}

void Engine::note_reload(const std::string& by, const Result<std::string>& outcome) {
  reload_problem_ = outcome ? "" : "the old settings stay, since " + to_string(outcome.error());
  context_.audit(outcome ? "reload" : "reload_failed", {}, {}, outcome.value_or(reload_problem_));
  context_.unsaved_audit.back().by = by;
}

Result<SiteStatus> Engine::status() {
  Journal& journal = context_.ports.journal;
  return journal.read([&]() -> Result<SiteStatus> {
    const Config& config = context_.site.config;
    const Controls& controls = context_.regime.controls();
    SiteStatus status{.site = config.site.name,
                      .problems = offer_problems_,
                      .jobs = {.waiting = journal.waiting_count(),
                               .active = context_.jobs.active_count(),
                               .max = config.limits.bounds.amounts.at(resource::jobs)},
                      .closed = site_closure(context_),
                      .draining = controls.draining,
                      .pool_users = std::ssize(config.pool.users),
                      .events = context_.events,
                      .set_aside = journal.set_aside_lately(set_aside_shown)};
    for (const auto& [tenant, since] : controls.suspended) status.suspended.push_back(tenant);
    for (const auto& [tenant, lease] : controls.leases) status.leases[tenant] = lease.user;
    for (const std::string& problem :
         {reload_problem_, idle_watch_.problem(), disk_watch_.problem()}) {
      if (!problem.empty()) status.problems.push_back(problem);
    }
    std::vector outages{&std::as_const(journal_outage_), &std::as_const(context_.slurm),
                        &archivist_.outage()};
    bool connected = context_.controller.has_value();
    for (auto& [name, link] : links_) {
      connected &= status.markets.emplace_back(link.status()).connected;
      outages.push_back(&link.outage());
      std::ranges::move(link.backlog().problems, std::back_inserter(status.problems));
    }
    for (const Outage* outage : outages) {
      if (outage->active()) status.problems.push_back(outage->problem());
    }
    for (const auto& more : {dispatcher_.problems(), inspector_.problems(), stager_.problems()}) {
      status.problems.insert(status.problems.end(), more.begin(), more.end());
    }
    if (!connected && status.problems.empty())
      status.problems.emplace_back("it is still connecting");
    status.healthy = status.problems.empty();
    return status;
  });
}

}  // namespace spillway

#include "daemon/dispatch/amender.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/log/log.hpp"
#include "daemon/billing/cost_bound.hpp"
#include "daemon/billing/readings.hpp"
#include "daemon/dispatch/submission.hpp"
#include "daemon/job/guard.hpp"

namespace spillway {
namespace {

constexpr Seconds amendment_retry{2};
// A controller saves its jobs within 5 s of a change. Until then a crash would lift the bar.
constexpr Seconds saving_time{7};

Job as_amended(const Job& job) {
  Job after = job;
  after.accept_proposal();
  return after;
}

Explanation too_late(std::string why) { return {ReasonCode::too_late, std::move(why)}; }

// Of the runs that go on, or of all.
std::int64_t longest_run(const Job& job, bool only_live) {
  std::int64_t longest = 0;
  for (const Task& task : std::views::values(job.tasks())) {
    for (const Run& run : task.runs()) {
      if (run.is_live() || (!only_live && !task.outcome()))
        longest = std::max(longest, run.vouched().seconds - run.setup_seconds());
    }
  }
  return longest;
}

bool is_in_slurms_hands(const Job& job) {
  return job.seen.in_view && !job.attempts().empty() &&
         job.attempts().back().is<Attempt::Known>() && !job.attempts().back().is_outdated &&
         std::ranges::any_of(std::views::values(job.tasks()), [](const Task& task) {
           return task.is_queued() || std::ranges::any_of(task.runs(), &Run::is_live);
         });
}

// Slurm can change these of a queued job, and no variable that the script is given tells of them.
bool can_change_in_place(const Submission& before, const Submission& after, const Config& config) {
  const auto rest_of = [](Resources asked) {
    if (asked.memory && asked.memory->per != Per::gpu) asked.memory.reset();
    asked.minutes.reset();
    asked.constraint.clear();
    return asked;
  };
  // No change takes a class's QOS away again. One that Slurm chose by default just stays.
  const bool drops_qos =
      after.qos.empty() && !class_named(config, before.spec.priority_class).qos.empty();
  return rest_of(before.spec.resources) == rest_of(after.spec.resources) &&
         before.gpu_types == after.gpu_types && !drops_qos;
}

Attempt attempt_under(const Job& after, const Site& site, const Controller& controller) {
  const Attempt next = next_attempt(after, after.row().user, {}, site, controller);
  Attempt changed = after.attempts().back();
  changed.qos = next.qos;
  changed.nice = next.nice;
  changed.grace = next.grace;
  changed.yields = next.yields;
  return changed;
}

}  // namespace

void Amender::review(Job& job, bool knows_all_use) {
  const auto& proposal = job.progress().proposal;
  if (!proposal) return;
  Order& order =
      orders_
          .try_emplace(job.row().digest,
                       Order{.after_census = slurm_.next_census,
                             .after_view = slurm_.next_view,
                             .may_have_landed = proposal->is_admitted() || job.row().history_lost})
          .first->second;
  // Slurm may show that it has started, been set back, or taken effect in a time that is lost.
  if (job.phase() == Phase::active && slurm_.last_view < order.after_view) {
    slurm_.view_wanted = true;
    return;
  }
  if (proposal->is_admitted()) return follow(job, order);
  const auto now = markets_.agreed_time(job);
  if (job.stop()) {
    job.refuse_proposal(too_late("the job is ending"));
  } else if (now >= proposal->terms.expires_at) {
    job.refuse_proposal(
        {ReasonCode::expired, "the site could not take it up before it expired; send it again"});
  } else if (job.phase() == Phase::waiting && never_sent(job)) {
    const Explanation why = objection_to(job, as_amended(job));
    why ? job.refuse_proposal(why) : job.accept_proposal();
  } else if (knows_all_use && markets_.is_open(job.row().market) && is_in_slurms_hands(job)) {
    admit(job, order);
  }
}

void Amender::admit(Job& job, Order& order) {
  const Job after = as_amended(job);
  // A local job that was waiting when the tenant asked must be known.
  const bool takes_more_time = lengthens(job.request(), after.request()) && is_running(job);
  if (takes_more_time && slurm_.last_census < order.after_census) return;
  Explanation why = objection_to(job, after);
  if (!why && takes_more_time) {
    const Seconds left{walltime_seconds(after) - longest_run(job, true)};
    why = closures_.for_more_time(job, left);
  }
  if (!why) why = admission_.lack_of_room(job, after);
  if (why) return job.refuse_proposal(why);
  job.admit_proposal();
  if (!reshapes(job.request(), after.request()) &&
      walltime_seconds(job) == walltime_seconds(after) &&
      job.request().spec.name == after.request().spec.name)
    job.accept_proposal();  // A throttle is the site's own business.
}

Explanation Amender::objection_to(const Job& job, const Job& after) const {
  const JobRow& row = after.row();
  if (has_started(job) || is_running(job)) {
    if (const auto open = check_change_after_start(job.request(), after.request()); !open)
      return too_late(to_string(open.error()));
  }
  if (const Seconds ran{longest_run(job, true)};
      ran.count() >= walltime_seconds(after) && walltime_seconds(after) < walltime_seconds(job))
    return too_late(fmt::format("the job has already run for {}", format_duration(ran)));
  if (const Money worst = worst_case_of(after); worst > after.request().ceiling) {
    return {ReasonCode::cost_ceiling,
            fmt::format("the job could then cost {}, which is over the ceiling of {}",
                        to_string(worst), to_string(after.request().ceiling))};
  }
  const bool asks_more = reshapes(job.request(), after.request()) ||
                         lengthens(job.request(), after.request()) ||
                         after.request().ceiling > job.request().ceiling;
  if (!asks_more) return {};
  if (const auto fits = check_limits(site_.config, row.tenant, row.partition, row.need); !fits)
    return explain_misfit(fits.error());
  const bool is_held = is_hold(job.seen.queue_reason) && job.seen.queue_reason != held_by_user;
  if (reshapes(job.request(), after.request()) && job.seen.in_view &&
      (is_held || job.seen.is_set_back))
    return {ReasonCode::operator_hold, "the site's operator has held the job, or set it back"};
  return {};
}

void Amender::follow(Job& job, Order& order) {
  const Proposal& proposal = *job.progress().proposal;
  // Only the new limit can have let it run for so long.
  if (proposal.terms.resources.minutes > job.request().spec.resources.minutes &&
      !reshapes(job.request(), amended(job.request(), proposal.terms)) &&
      longest_run(job, false) > walltime_seconds(job))
    return job.accept_proposal(order.sent_under);
  if (order.is_under_way) return;
  if (job.attempt_in_flight() || job.attempts().back().token != proposal.token) {
    order.answer.reset();
    return job.reopen_proposal();
  }
  if (!order.answer) {
    if (job.stop()) job.refuse_proposal(too_late("the job is ending"));
    return;
  }
  const ChangeAnswer answer = *order.answer;
  const bool is_only_barred = answer.outcome == Changed::only_barred;
  const Change::How how = is_only_barred ? Change::How::anew : change_for(job).how;
  if (answer.outcome == Changed::too_late)
    return job.refuse_proposal(too_late("the job started before Slurm could change it"));
  if (answer.outcome != Changed::done && !is_only_barred) {
    const bool may_be_torn = answer.outcome == Changed::torn || order.may_have_landed;
    if (how != Change::How::retime && may_be_torn) job.outdate_attempt();
    return job.refuse_proposal({ReasonCode::slurm_refused, "Slurm refused it: " + answer.message});
  }
  if (how == Change::How::retime) return job.accept_proposal(order.sent_under);

  const Controller& controller = *slurm_.controller;
  if (is_on(Guard::saved_change) &&
      (!slurm_.answers() || controller.now - order.answered_at < saving_time))
    return;
  if (controller.started != order.sent_under ||
      (!job.seen.is_barred && is_on(Guard::saved_change))) {
    order.answer.reset();
    order.may_have_landed = true;
    return;
  }
  job.accept_proposal();
  if (how == Change::How::anew) return job.outdate_attempt();
  Attempt changed = attempt_under(job, site_, controller);
  if (changed.qos == "") changed.qos = job.attempts().back().qos.value_or("");
  job.change_attempt(std::move(changed));
}

Change Amender::change_for(const Job& job) const {
  const Job after = as_amended(job);
  const Controller& controller = *slurm_.controller;
  const Attempt& attempt = job.attempts().back();
  const bool is_retimed = !reshapes(job.request(), after.request());
  const Attempt changed = is_retimed ? attempt : attempt_under(after, site_, controller);
  Change change{.job = *attempt.slurm_job(),
                .wanted = submission_of(after, changed, site_, slurm_),
                .minutes_before = *job.request().spec.resources.minutes};
  if (is_retimed) return change;
  // A submit plugin sees an update only through another function than the one that it wrote.
  const bool stays =
      !controller.rewrites_jobs && changed.grace == attempt.grace && changed.nice >= 0 &&
      can_change_in_place(submission_of(job, attempt, site_, slurm_), change.wanted, site_.config);
  change.how = stays ? Change::How::in_place : Change::How::anew;
  return change;
}

void Amender::report(Job& job) {
  if (job.progress().proposal && all_tasks_ended(job))
    job.refuse_proposal(too_late("the job ended first"));
  for (AmendmentVerdict& verdict : std::exchange(job.waits.verdicts, {})) {
    const std::string what =
        fmt::format("amendment {} {}", peek_amendment(verdict.amendment).value().number,
                    verdict.refusal ? "is refused: " + verdict.refusal.text : "is in force");
    log::info("job {}: {}", job.row().id, what);
    audit_.add(verdict.refusal ? "amendment_refused" : "amended", job.row().tenant, job.row().id,
               what, verdict.refusal.code);
    if (!verdict.refusal) admission_.note_new_terms(job);
    markets_.add_draft(job, {.status = StatusReport{.request = job.row().digest,
                                                    .at = clock_.now(),
                                                    .status = job.reported(),
                                                    .verdict = std::move(verdict)}});
    slurm_.view_wanted |= !never_sent(job);
    orders_.erase(job.row().digest);
  }
}

void Amender::act() {
  std::erase_if(orders_, [&](const auto& entry) {
    const Job* job = jobs_.find(entry.first);
    return !job || !job->progress().proposal;
  });
  // A restart shows only as a later second.
  const bool is_ready = slurm_.answers() && slurm_.controller->now > slurm_.controller->started;
  for (auto& [digest, order] : orders_) {
    const Job& job = *jobs_.find(digest);
    if (job.progress().proposal->is_admitted() && !order.is_under_way && !order.answer &&
        clock_.ticks() >= order.next_try_at && is_ready && is_in_slurms_hands(job) &&
        job.attempts().back().token == job.progress().proposal->token && !job.stop() &&
        site_.config.tenants.contains(job.row().tenant))
      send(job, order);
  }
  // The next census or view may let them go on.
  const std::pair latest{slurm_.last_census, slurm_.last_view};
  if (std::exchange(reviewed_at_, latest) == latest) return;
  for (const Digest& digest : std::views::keys(orders_)) jobs_.touch(digest);
}

void Amender::send(const Job& job, Order& order) {
  order.is_under_way = true;
  order.sent_under = slurm_.controller->started;
  const auto take = [this, digest = job.row().digest,
                     text = job.progress().proposal->text](Result<ChangeAnswer> answer) {
    Job* asked = jobs_.touch(digest);
    if (!asked || !asked->progress().proposal || asked->progress().proposal->text != text) return;
    Order& sent = orders_.at(digest);
    sent.is_under_way = false;
    sent.next_try_at = clock_.ticks() + amendment_retry;
    sent.answered_at = slurm_.time_at(clock_.ticks());
    asked->seen.first_useful_view = slurm_.next_view;  // An earlier one has the old terms.
    slurm_.view_wanted = true;
    if (answer && answer->outcome != Changed::later) {
      sent.answer = std::move(*answer);
    } else {
      sent.may_have_landed = true;
    }
  };
  scheduler_.change(change_for(job), take);
}

}  // namespace spillway

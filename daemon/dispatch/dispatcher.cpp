#include "daemon/dispatch/dispatcher.hpp"

#include <algorithm>
#include <ranges>

#include "adapters/log/log.hpp"
#include "daemon/dispatch/submission.hpp"
#include "daemon/state/request_store.hpp"

namespace spillway {
namespace {

// Each submit that meets a frozen controller becomes an unanswered attempt, so few are under way.
constexpr std::size_t submits_max = 8;
constexpr std::size_t flights_max = 256;
// One tenant's hung folder must leave room for the others.
constexpr std::size_t flights_per_queue_max = 64;
constexpr std::size_t large_scripts_max = 2;
constexpr Seconds gate_pause_max{10};
constexpr Seconds gate_hush{60};
constexpr Seconds retry_pause_max{300};

// An array is retried only once its last attempt has drained, which keeps its throttle.
bool needs_attempt(const Job& job) {
  if (job.progress().is_leaving || job.stop() || job.row().staging || job.attempt_in_flight() ||
      job.phase() != Phase::active) {
    return false;
  }
  return never_sent(job) ||
         (job.seen.in_view && std::ranges::all_of(job.tasks(), [](const auto& entry) {
            return entry.second.outcome() || entry.second.needs_attempt();
          }));
}

Seconds retry_pause(const Job& job) {
  if (job.attempts().empty() || job.attempts().back().is_outdated) return {};
  const auto failures = std::ranges::count(job.attempts(), false, &Attempt::is_outdated);
  return std::min(Seconds{1 << std::min<std::int64_t>(failures - 1, 10)}, retry_pause_max);
}

}  // namespace

void Dispatcher::consider(Job& job) {
  if (job.phase() == Phase::active && needs_attempt(job) && never_sent(job) &&
      job.progress().attempts_made > 0) {
    // It was turned away, and should not hold a place that another job could use.
    if (to_rotate_.erase(job.row().digest) > 0) {
      job.take_position(journal_.last_position() + 1);
    }
    jobs_.send_back(job);
  }
  // Admission reads from the journal whether it is blocked.
  if (job.phase() == Phase::waiting) jobs_.save(job);
  if (!needs_attempt(job)) {
    job.waits.attempt_at.reset();
    return;
  }
  if (!job.waits.attempt_at) job.waits.attempt_at = clock_.ticks() + retry_pause(job);
  ready_.insert(job.row().digest);
}

bool Dispatcher::may_send(const QueueKey& queue) const {
  const auto flying = flights_by_queue_.find(queue);
  const std::size_t flights = flying == flights_by_queue_.end() ? 0 : flying->second;
  if (flights_.size() >= flights_max || flights >= flights_per_queue_max ||
      !markets_.may_start_jobs(queue.market)) {
    return false;
  }
  const auto gate = gates_.find(queue);
  return gate == gates_.end() || !gate->second.outage.active() ||
         (flights == 0 && gate->second.outage.may_try(clock_.ticks()));
}

void Dispatcher::retry() {
  if (!slurm_.answers()) return;
  std::erase_if(ready_, [&](const Digest& digest) {
    const Job* job = jobs_.find(digest);
    if (!job || !needs_attempt(*job) || !job->waits.attempt_at) return true;
    if (clock_.ticks() < *job->waits.attempt_at || !may_send(queue_of(*job))) return false;
    begin_attempt(jobs_.touch(*job));
    return true;
  });
}

void Dispatcher::explain(Job& job, const Admission& admission) const {
  const auto gate = gates_.find(queue_of(job));
  const bool in_slurms_hands = std::ranges::any_of(job.attempts(), &Attempt::is<Attempt::Known>);
  const bool waits = job.phase() == Phase::waiting || needs_attempt(job);
  Explanation& delay = job.waits.delay;
  if (job.stop() || (in_slurms_hands && !waits)) {
    delay = {};
    return;
  }
  if (job.row().blocked && job.phase() == Phase::waiting) {
    delay = job.waits.obstacle;
  } else if (slurm_.outage.active()) {
    delay = {ReasonCode::slurm_unavailable,
             "the site's Slurm is not answering; the job will be submitted when it does"};
  } else if (gate != gates_.end() && gate->second.outage.active()) {
    delay = gate->second.for_tenant;
  } else if (job.phase() == Phase::waiting) {
    delay = admission.delay_of(job);
  } else if (waits) {
    delay = {};
  }
}

void Dispatcher::begin_attempt(Job& job) {
  if (const Explanation refusal = refusal_of(job, site_))
    return jobs_.stop(job, JobState::rejected, refusal);
  const std::string user =
      never_sent(job) ? site_.config.tenants.at(job.row().tenant).user : job.row().user;
  job.seen.deferral = closures_.deferral_of(job);
  job.begin_attempt(next_attempt(job, user, random_token_(), site_, *slurm_.controller), user);
  if (starts_held(job) || job.seen.deferral.deadline) job.note_holds();
  tell_of_avoided_nodes(job);
  job.waits.attempt_at.reset();
  flights_.push_back(job.row().digest);
  ++flights_by_queue_[queue_of(job)];
}

void Dispatcher::tell_of_avoided_nodes(const Job& job) {
  const auto& attempts = job.attempts();
  const std::size_t told = attempts.size() > 1 ? attempts.rbegin()[1].avoided_nodes.size() : 0;
  for (const std::string& node : attempts.back().avoided_nodes | std::views::drop(told)) {
    const std::string what = fmt::format(
        "it could not start on node {}, which its next attempt avoids if others fit; check that "
        "the workspace is mounted there and can be written",
        node);
    log::warn("job {}: {}", job.row().id, what);
    audit_.add("node_avoided", job.row().tenant, job.row().id, what);
  }
}

void Dispatcher::act() {
  for (const Digest& digest : std::deque{flights_}) {
    const Job& job = *jobs_.find(digest);
    const Attempt& attempt = *job.attempt_in_flight();
    if (attempt.is<Attempt::Journaled, Attempt::Prepared>() && job.stop()) {
      withdraw(jobs_.touch(job));
    } else if (attempt.is<Attempt::Journaled>() && may_prepare(job)) {
      prepare(job);
    } else if (attempt.is<Attempt::Prepared>() && may_submit()) {
      submit(job);
    }
  }
}

bool Dispatcher::may_prepare(const Job& job) const {
  return !job.has_large_script() ||
         (large_scripts_.size() < large_scripts_max && !large_scripts_.contains(job.row().tenant));
}

bool Dispatcher::may_submit() const { return submitting_ < submits_max && slurm_.answers(); }

bool Dispatcher::is_busy() const { return flights_.size() > submits_max; }

void Dispatcher::submit_first_attempts() {
  for (const Digest& digest : std::deque{flights_}) {
    if (!may_submit()) return;
    const Job& job = *jobs_.find(digest);
    if (job.attempts().size() == 1 && job.attempts().back().is<Attempt::Prepared>() && !job.stop())
      submit(job);
  }
}

// A job in flight is active, so it stays in memory for the replies of these two.
void Dispatcher::prepare(const Job& job) {
  Result<JobRequest> request = job.request();
  if (job.has_large_script()) {
    request =
        journal_.read([&] { return Result<JobRequest>{read_request(journal_, job.row().digest)}; });
    if (!request) return;
    if (request->spec.script.data.empty()) {
      return jobs_.stop(job, JobState::failed,
                        {ReasonCode::lost_by_site, "its script was damaged in the site's journal"});
    }
    request = amended(std::move(*request), terms_of(job.request()));
    large_scripts_.insert(job.row().tenant);
  }
  jobs_.annotate(job, std::mem_fn(&Job::begin_preparing));
  const auto take = [this, &job](Result<Launch> launch) {
    if (job.has_large_script()) large_scripts_.erase(job.row().tenant);
    if (launch) return jobs_.touch(job).finish_preparing(std::move(*launch));
    const Error& error = launch.error();
    hold_back(jobs_.touch(job), error,
              error.reason == Reason::too_large
                  ? Explanation{ReasonCode::over_quota, to_string(error)}
                  : Explanation{ReasonCode::workspace_unavailable,
                                "the site cannot prepare its folder just now"});
  };
  workspace_.prepare(folder_of(job.row()), job.attempts().back().token,
                     spec_to_prepare(std::move(*request), site_), take);
}

void Dispatcher::submit(const Job& job) {
  ++submitting_;
  Submission submission;
  jobs_.annotate(job, [&](Job& prepared) {
    // Its folder may have taken long, and Slurm refuses a deadline that cannot be met.
    if (prepared.seen.deferral.deadline) prepared.seen.deferral = closures_.deferral_of(prepared);
    submission = begin_submission(prepared, site_, slurm_);
  });
  scheduler_.submit(std::move(submission), [this, &job](Result<SubmitAnswer> answer) {
    --submitting_;
    Job& sent = jobs_.touch(job);
    if (answer) return take_answer(sent, *answer);
    log::info("job {}: attempt {} got no answer, so it will be looked for", sent.row().id,
              sent.attempts().back().number);
    slurm_.stalled(answer.error(), clock_.ticks());
    sent.finish_submitting(std::nullopt);
    end_flight(sent);
  });
}

void Dispatcher::take_answer(Job& job, const SubmitAnswer& answer) {
  if (is_one_of(answer.answer, Answer::refused, Answer::undecided) &&
      !job.attempts().back().avoided_nodes.empty()) {
    job.waits.needs_avoided_nodes = true;
    return withdraw(job);
  }
  if (answer.answer == Answer::later || answer.answer == Answer::undecided) {
    // The fault may be this job's alone, as when an array is larger than what is left of a quota.
    // Then it must not block those behind it.
    if ((answer.answer == Answer::undecided || job.request().spec.array) &&
        job.attempts().size() == 1)
      to_rotate_.insert(job.row().digest);
    hold_back(job, {Reason::unavailable, answer.message, answer.for_operator},
              {ReasonCode::slurm_deferred, "Slurm will not take it yet: " + answer.message});
    return;
  }
  if (const auto gate = gates_.find(queue_of(job)); gate != gates_.end()) {
    gate->second.outage.recovered(clock_.ticks());
  }
  job.waits.delay = {};
  if (answer.answer == Answer::refused) {
    if (!answer.for_operator.empty()) log::warn("job {}: {}", job.row().id, answer.for_operator);
    withdraw(job);
    jobs_.stop(job, JobState::rejected,
               {ReasonCode::slurm_refused, "Slurm refused it: " + answer.message});
    return;
  }
  job.finish_submitting(answer.job);
  log::info("job {}: attempt {} is Slurm job {}{}{}", job.row().id, job.attempts().back().number,
            std::to_underlying(answer.job), answer.message.empty() ? "" : ": ", answer.message);
  end_flight(job);
}

void Dispatcher::end_flight(Job& job) {
  std::erase(flights_, job.row().digest);
  const auto flying = flights_by_queue_.find(queue_of(job));
  if (--flying->second == 0) flights_by_queue_.erase(flying);
  jobs_.await_view(job);
}

void Dispatcher::withdraw(Job& job) {
  job.withdraw_attempt();
  end_flight(job);
}

void Dispatcher::hold_back(Job& job, const Error& error, Explanation for_tenant) {
  const QueueKey queue = queue_of(job);
  const auto what = fmt::format("partition {} for tenant {}", queue.partition, queue.tenant);
  Gate& gate = gates_.try_emplace(queue, Outage{what, gate_pause_max, gate_hush}).first->second;
  gate.outage.failed(error, clock_.ticks());
  gate.for_tenant = std::move(for_tenant);
  withdraw(job);
}

std::vector<std::string> Dispatcher::problems(const Admission& admission) const {
  std::vector<std::string> found;
  for (const auto& [queue, gate] : gates_) {
    const bool has_jobs = admission.has_waiting(queue) || flights_by_queue_.contains(queue);
    // A tenant that is over its quota is no fault of the site's.
    if (gate.outage.active() && has_jobs && gate.outage.error().reason != Reason::too_large)
      found.push_back(gate.outage.problem());
  }
  return found;
}

}  // namespace spillway

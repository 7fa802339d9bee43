#include "daemon/dispatcher.hpp"

#include <algorithm>
#include <ranges>

#include "adapters/log/log.hpp"
#include "core/secrets.hpp"
#include "core/text.hpp"
#include "daemon/admission/closures.hpp"
#include "daemon/job/evidence.hpp"

namespace spillway {
namespace {

// Each submit that meets a frozen controller becomes an attempt in doubt, so few are under way.
constexpr std::size_t submits_max = 8;
constexpr std::size_t flights_max = 256;
// One tenant's hung folder must leave room for the others.
constexpr std::size_t flights_per_queue_max = 64;
constexpr Seconds gate_pause_max{10};
constexpr Seconds gate_hush{60};
constexpr Seconds retry_pause_max{300};

// An array is retried only once its last attempt has drained, which keeps its throttle.
bool needs_attempt(const Job& job) {
  if (job.stop || job.row.staging || job.flight != Flight::none || job.row.phase != Phase::active) {
    return false;
  }
  return never_sent(job) || (job.in_view && std::ranges::all_of(job.tasks, [](const auto& entry) {
                               return entry.second.outcome || entry.second.needs_attempt;
                             }));
}

Seconds retry_pause(const Job& job) {
  if (job.attempts.empty()) return {};
  return std::min(Seconds{1 << std::min<std::size_t>(job.attempts.size() - 1, 10)},
                  retry_pause_max);
}

JobSpec spec_to_submit(Job& job) {
  Bytes script = std::exchange(job.request.spec.script, {});
  JobSpec spec = job.request.spec;
  job.request.spec.script = std::move(script);
  spec.secrets.clear();
  if (spec.array && job.width < signed_width(job)) spec.array->throttle = job.width;
  const auto has_ended = [](const auto& entry) { return entry.second.outcome.has_value(); };
  if (spec.array && std::ranges::any_of(job.tasks, has_ended)) {
    std::vector<TaskIndex> open;
    for (const auto& [index, task] : job.tasks) {
      if (!task.outcome) open.push_back(index);
    }
    spec.array->indexes = format_indexes(open);
  }
  return spec;
}

// Secrets are opened only on their way into the job's environment. Intake has tried them.
JobSpec spec_to_prepare(const Job& job, const Site& site) {
  JobSpec spec = job.request.spec;
  spec.environment.merge(site.secrets_of(job.request).value_or(Variables{}));
  spec.secrets.clear();
  return spec;
}

Config::Class class_of(const Config& config, const Job& job) {
  const auto found = config.classes.find(job.request.spec.priority_class);
  return found == config.classes.end() ? Config::Class{} : found->second;
}

std::string unpriced_gpu_type(const JobRequest& request) {
  const auto asked = spelled_out(request.spec.resources).value().gpus;
  return asked && !request.prices.gpu_hour.contains(asked->type) ? asked->type : "";
}

// The types that have a price, if Slurm could give the job another.
std::optional<std::vector<std::string>> gpu_types_for(const JobRequest& request,
                                                      const std::vector<Partition>& partitions) {
  const auto& prices = request.prices.gpu_hour;
  const auto asked = spelled_out(request.spec.resources).value().gpus;
  const auto partition = std::ranges::find(partitions, request.spec.partition, &Partition::name);
  const bool surveyed = partition != partitions.end();
  const bool takes_any = request.spec.resources.exclusive || (asked && asked->type.empty()) ||
                         (surveyed && partition->whole_nodes);
  const auto is_priced = [&](const NodeShape& shape) {
    return std::ranges::all_of(shape.gpus,
                               [&](const auto& gpus) { return prices.contains(gpus.first); });
  };
  if (!takes_any || (surveyed && std::ranges::all_of(partition->shapes, is_priced)))
    return std::nullopt;
  const auto types = std::views::keys(prices);
  return std::vector<std::string>{types.begin(), types.end()};
}

bool starts_held(const Job& job) {
  return std::ranges::any_of(job.tasks, [&](const auto& entry) {
    return !entry.second.outcome && must_hold(job, entry.second);
  });
}

}  // namespace

void Dispatcher::consider(Job& job) {
  if (job.row.phase == Phase::active && needs_attempt(job) && never_sent(job) &&
      job.attempts_made > 0) {
    // It was turned away, and should not hold a place that another job could use.
    if (to_rotate_.erase(job.row.digest) > 0) {
      job.row.position = context_.ports.journal.last_position() + 1;
    }
    job.width = job.peak_width = 1;
    context_.jobs.set_phase(job, Phase::waiting);
  }
  // Admission reads from the journal whether it is blocked.
  if (job.row.phase == Phase::waiting) context_.jobs.save(job);
  if (!needs_attempt(job)) {
    job.attempt_at.reset();
    return;
  }
  if (!job.attempt_at) job.attempt_at = context_.ticks() + retry_pause(job);
  ready_.insert(job.row.digest);
}

bool Dispatcher::may_send(const QueueKey& queue) {
  const auto flying = flights_by_queue_.find(queue);
  const std::size_t flights = flying == flights_by_queue_.end() ? 0 : flying->second;
  if (flights_.size() >= flights_max || flights >= flights_per_queue_max ||
      !is_open_(queue.market)) {
    return false;
  }
  const auto gate = gates_.find(queue);
  return gate == gates_.end() || !gate->second.outage.active() ||
         (flights == 0 && gate->second.outage.may_try(context_.ticks()));
}

void Dispatcher::dispatch() {
  context_.knows_all_requests =
      std::ranges::all_of(std::views::keys(context_.ports.markets), is_open_);
  if (!context_.slurm_answers()) return;
  std::erase_if(ready_, [&](const Digest& digest) {
    Job* job = context_.jobs.find(digest);
    if (!job || !needs_attempt(*job) || !job->attempt_at) return true;
    if (context_.ticks() < *job->attempt_at || !may_send(queue_of(*job))) return false;
    begin_attempt(*job);
    return true;
  });
}

Job* Dispatcher::let_in(const Digest& digest) {
  Job* job = context_.load(digest);
  if (!job || job->row.phase != Phase::waiting || job->stop || job->row.recalled ||
      is_expired_(*job))
    return nullptr;
  context_.jobs.set_phase(*job, Phase::active);
  const bool again = job->row.admitted_at.has_value();
  job->row.admitted_at = context_.ports.clock.now();
  if (never_sent(*job)) {
    begin_attempt(*job);
  } else {
    context_.await_view(*job);
  }
  if (job->stop) return nullptr;
  context_.regime.note_admission(job->row.user,
                                 std::max(*job->row.admitted_at, context_.controller->now));
  const Need& need = job->row.need;
  if (!again) {
    Amounts each = held_by(need.largest, {});
    each.erase(resource::tasks);
    each.erase(resource::gpus);
    context_.audit(
        "admitted", job->row.tenant, job->row.id,
        fmt::format("to partition {} as user {}: {} x ({})", job->row.partition, job->row.user,
                    need.tasks,
                    in_words({.amounts = each, .walltime = Seconds{need.minutes * 60}})));
  }
  return job;
}

void Dispatcher::explain(Job& job) {
  const auto gate = gates_.find(queue_of(job));
  const bool in_slurms_hands = std::ranges::any_of(
      job.attempts, [](const Attempt& attempt) { return attempt.job && !attempt.superseded; });
  const bool waits = job.row.phase == Phase::waiting || needs_attempt(job);

  if (job.stop || (in_slurms_hands && !waits)) return job.delay.clear();
  if (job.row.blocked && job.row.phase == Phase::waiting) {
    job.delay = job.obstacle;
  } else if (context_.slurm.active()) {
    job.delay = "the site's Slurm is not answering; the job will be submitted when it does";
  } else if (gate != gates_.end() && gate->second.outage.active()) {
    job.delay = gate->second.for_tenant;
  } else if (job.row.phase == Phase::waiting) {
    job.delay = admission_.delay_of(job);
  } else if (waits) {
    job.delay.clear();
  }
}

void Dispatcher::begin_attempt(Job& job) {
  const auto& tenants = context_.site.config.tenants;
  const auto tenant = tenants.find(job.row.tenant);
  if (tenant == tenants.end()) {
    context_.stop(job, JobState::rejected, "the site no longer serves this tenant");
    return;
  }
  if (const auto secrets = context_.site.secrets_of(job.request); !secrets) {
    return context_.stop(job, JobState::rejected, to_string(secrets.error()));
  }
  // The offering under which it was posted may have allowed more. A task that has begun goes on.
  const Config& config = context_.site.config;
  if (const auto allowed =
          check_images(job.request.spec, terms_of(config.containers), config.site.name);
      !allowed && never_sent(job)) {
    return context_.stop(job, JobState::rejected, to_string(allowed.error()));
  }
  if (const std::string type = unpriced_gpu_type(job.request); !type.empty() && never_sent(job)) {
    return context_.stop(
        job, JobState::rejected,
        fmt::format("GPUs of type {} have no price, so they are not on offer", in_quotes(type)));
  }
  if (!job.barred.empty()) return context_.stop(job, JobState::rejected, job.barred);
  if (never_sent(job)) job.row.user = tenant->second.user;
  const Controller& controller = *context_.controller;
  const Config::Class priority = class_of(context_.site.config, job);
  const std::int64_t number = ++job.attempts_made;
  job.attempts.push_back({
      .number = number,
      .token = sealed(make_token(job.row.digest, number, context_.ports.random_token()),
                      job.row.user, context_.site.key),
      .sent_at = controller.now,
      .controller_started = controller.started,
      .after_restart =
          controller.now - controller.in_charge_since < context_.site.config.metering.lost_after,
      .qos = context_.site.config.classes.empty() ? std::nullopt : std::optional{priority.qos},
      .nice = priority.nice,
      .requeues_failed_launch = controller.has_prolog || job.request.spec.requeue,
      .answers_pings = true,
  });
  for (auto& [index, task] : job.tasks) {
    task.finding.reset();
    task.needs_attempt = task.inspecting = false;
  }
  job.uses_holds |= starts_held(job);
  job.flight = Flight::journaling;
  job.in_view = false;
  job.attempt_at.reset();
  job.dirty = true;
  context_.jobs.touch(job);
  flights_.push_back(job.row.digest);
  ++flights_by_queue_[queue_of(job)];
}

void Dispatcher::act() {
  for (const Digest& digest : std::deque{flights_}) {
    Job& job = *context_.jobs.find(digest);
    const bool unsent = job.flight == Flight::journaling || job.flight == Flight::prepared;
    if (unsent && job.stop) {
      withdraw(job);
    } else if (job.flight == Flight::journaling) {
      prepare(job);
    } else if (unsent && submitting_ < submits_max && context_.slurm_answers()) {
      submit(job);
    }
  }
}

bool Dispatcher::is_busy() const { return flights_.size() > submits_max; }

void Dispatcher::submit_first_attempts() {
  for (const Digest& digest : std::deque{flights_}) {
    if (submitting_ >= submits_max || !context_.slurm_answers()) return;
    Job& job = *context_.jobs.find(digest);
    if (job.flight == Flight::prepared && !job.stop && job.attempts.size() == 1) submit(job);
  }
}

void Dispatcher::prepare(Job& job) {
  job.flight = Flight::preparing;
  // A job in flight is active, so it stays in memory.
  context_.ports.workspace.prepare(
      folder_of(job.row), job.attempts.back().token, spec_to_prepare(job, context_.site),
      [this, &job](Result<Launch> launch) {
        if (!launch) {
          const Error& error = launch.error();
          hold_back(job, error,
                    error.reason == Reason::too_large
                        ? to_string(error)
                        : "the site cannot prepare its folder just now");
          return;
        }
        job.launch = std::move(*launch);
        job.flight = Flight::prepared;
        supersede_older_attempts(job);
        context_.jobs.touch(job);
      });
}

void Dispatcher::submit(Job& job) {
  job.flight = Flight::submitting;
  ++submitting_;
  const Config::Tenant& tenant = context_.site.config.tenants.at(job.row.tenant);
  const Attempt& attempt = job.attempts.back();
  Submission submission{.token = attempt.token,
                        .user = job.row.user,
                        .account = tenant.account,
                        .spec = spec_to_submit(job),
                        .launch = std::exchange(job.launch, {}),
                        // A nice value below 0 comes with the release.
                        .held = starts_held(job) || attempt.nice < 0,
                        .qos = attempt.qos.value_or(""),
                        .nice = std::max<std::int64_t>(attempt.nice, 0),
                        .reservation = tenant.reservation,
                        .cluster = context_.cluster,
                        .requeue_until_launch = attempt.requeues_failed_launch,
                        .gpu_types = gpu_types_for(job.request, context_.partitions)};
  context_.ports.scheduler.submit(std::move(submission), [this, &job](Result<SubmitAnswer> answer) {
    --submitting_;
    if (answer) return take_answer(job, *answer);
    log::info("job {}: attempt {} got no answer, so it will be looked for", job.row.id,
              job.attempts.back().number);
    context_.slurm_stalled(answer.error());
    land(job);
  });
}

void Dispatcher::take_answer(Job& job, const SubmitAnswer& answer) {
  if (answer.answer == Answer::later || answer.answer == Answer::undecided) {
    // The fault may be this job's alone, as when an array is larger than what is left of a quota.
    // Then it must not block those behind it.
    if ((answer.answer == Answer::undecided || job.request.spec.array) && job.attempts.size() == 1)
      to_rotate_.insert(job.row.digest);
    hold_back(job, {Reason::unavailable, answer.message},
              "Slurm will not take it yet: " + answer.message);
    return;
  }
  if (const auto gate = gates_.find(queue_of(job)); gate != gates_.end()) {
    gate->second.outage.recovered(context_.ticks());
  }
  job.delay.clear();
  if (answer.answer == Answer::refused) {
    withdraw(job);
    context_.stop(job, JobState::rejected, "Slurm refused it: " + answer.message);
    return;
  }
  job.attempts.back().job = answer.job;
  log::info("job {}: attempt {} is Slurm job {}{}{}", job.row.id, job.attempts.back().number,
            std::to_underlying(answer.job), answer.message.empty() ? "" : ": ", answer.message);
  land(job);
}

void Dispatcher::land(Job& job) {
  job.flight = Flight::none;
  job.dirty = true;
  std::erase(flights_, job.row.digest);
  const auto flying = flights_by_queue_.find(queue_of(job));
  if (--flying->second == 0) flights_by_queue_.erase(flying);
  context_.await_view(job);
  context_.jobs.touch(job);
}

// The newest attempt is known not to be in Slurm.
void Dispatcher::withdraw(Job& job) {
  job.attempts.pop_back();
  land(job);
}

void Dispatcher::hold_back(Job& job, const Error& error, std::string for_tenant) {
  const QueueKey queue = queue_of(job);
  const auto what = fmt::format("partition {} for tenant {}", queue.partition, queue.tenant);
  Gate& gate = gates_.try_emplace(queue, Outage{what, gate_pause_max, gate_hush}).first->second;
  gate.outage.failed(error, context_.ticks());
  gate.for_tenant = std::move(for_tenant);
  withdraw(job);
}

std::vector<std::string> Dispatcher::problems() const {
  std::vector<std::string> found;
  for (const auto& [queue, gate] : gates_) {
    const bool has_jobs = admission_.has_waiting(queue) || flights_by_queue_.contains(queue);
    // A tenant that is over its quota is no fault of the site's.
    if (gate.outage.active() && has_jobs && gate.outage.error().reason != Reason::too_large)
      found.push_back(gate.outage.problem());
  }
  return found;
}

}  // namespace spillway

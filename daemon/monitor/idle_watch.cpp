#include "daemon/monitor/idle_watch.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/log/log.hpp"

namespace spillway {
namespace {

// Slurm gives CPU time in whole seconds.
constexpr Seconds sample_interval_min{5};
constexpr Seconds sample_interval_max{300};
constexpr int samples_per_period = 4;
constexpr std::size_t runs_per_query = 32;

// Nothing if a step began or ended in between, since its time leaves with it.
std::optional<std::int64_t> cpu_millis_between(const Use& before, const Use& after) {
  if (!before.cpu_millis || !after.cpu_millis ||
      before.cpu_millis->size() != after.cpu_millis->size())
    return std::nullopt;
  std::int64_t sum = 0;
  for (const auto& [step, millis] : *after.cpu_millis) {
    const auto earlier = before.cpu_millis->find(step);
    if (earlier == before.cpu_millis->end() || millis < earlier->second) return std::nullopt;
    sum += millis - earlier->second;
  }
  return sum;
}

}  // namespace

void IdleWatch::begin_cycle() {
  const auto& after = site_.config.idle.after;
  cycle_at_ = clock_.ticks() + std::clamp(after.value_or(Seconds{}) / samples_per_period,
                                          sample_interval_min, sample_interval_max);
  if (!after || measured_any_ || !last_failure_.empty()) {
    const bool blind = after && !measured_any_;
    if (blind && problem_.empty()) log::warn("idle jobs cannot be found: {}", last_failure_);
    problem_ = blind ? "idle jobs cannot be found: " + last_failure_ : "";
  }
  measured_any_ = false;
  last_failure_.clear();

  auto before = std::exchange(runs_, {});
  for (const Job* job : after ? jobs_.active() : std::vector<const Job*>{}) {
    for (const auto& [index, task] : job->tasks()) {
      const auto run = std::ranges::find_if(task.runs(), &Run::is_live);
      if (run == task.runs().end() || run->state() != SlurmState::running ||
          run->stretches().empty() || stop_of(*job, task))
        continue;
      const Watched watched{job->row().digest, index, run->id(), *run->start()};
      auto known = before.extract(watched);
      const Allocation& held = run->stretches().back().allocation;
      runs_[watched] =
          known ? std::move(known.mapped())
                : History{.cpus = held.cpus,
                          .has_gpus = spelled_out(job->request().spec.resources)->gpus.has_value()};
      due_.push_back(watched);
    }
  }
  for (const auto& [run, history] : before) warn(run, {});
}

void IdleWatch::act() {
  if (measuring_ || !slurm_.answers()) return;
  if (due_.empty() && clock_.ticks() >= cycle_at_) begin_cycle();
  std::vector<Watched> asked;
  UseQuery query;
  for (; !due_.empty() && asked.size() < runs_per_query; due_.pop_front()) {
    asked.push_back(due_.front());
    query.runs.push_back({due_.front().id, runs_.at(due_.front()).has_gpus});
  }
  if (asked.empty()) return;
  measuring_ = true;
  scheduler_.measure(std::move(query), [this, asked](Result<std::vector<Use>> uses) {
    measuring_ = false;
    for (std::size_t each = 0; each < asked.size(); ++each) {
      take(asked[each], uses && each < uses->size()
                            ? (*uses)[each]
                            : Use{.problem = uses ? "" : to_string(uses.error())});
    }
  });
}

bool IdleWatch::is_idle(const History& history, const Use& use) const {
  const Config::Idle& idle = site_.config.idle;
  if (history.has_gpus) return use.gpu_percent && *use.gpu_percent < idle.gpu_percent;
  const auto used = cpu_millis_between(history.sample, use);
  return used && *used * 100 < (clock_.ticks() - *history.sampled_at).count() * history.cpus *
                                   idle.cpu_percent;
}

void IdleWatch::warn(const Watched& run, Explanation warning) {
  const Job* job = jobs_.find(run.digest);
  if (!job || job->task(run.task).seen.warning == warning) return;
  jobs_.touch(*job).task(run.task).seen.warning = std::move(warning);
}

void IdleWatch::take(const Watched& run, const Use& use) {
  const Config::Idle& idle = site_.config.idle;
  const Ticks now = clock_.ticks();
  History& history = runs_.at(run);
  measured_any_ |= history.has_gpus ? use.gpu_percent.has_value() : use.cpu_millis.has_value();
  if (!use.problem.empty()) last_failure_ = use.problem;
  const bool unused = idle.after && is_idle(history, use);
  // CPU time covers the interval before the sample, and a GPU's use only its moment.
  if (unused && !history.idle_since)
    history.idle_since = history.has_gpus ? now : *history.sampled_at;
  history.sampled_at = now;
  history.sample = use;
  const Job* job = jobs_.find(run.digest);
  if (job && use.gpu_percent) {
    jobs_.annotate(*job, [&](Job& measured) {
      for (Run& each : measured.task(run.task).runs()) {
        if (each.is_live() && each.id() == run.id) each.note_gpu_use(use.gpu_percent);
      }
    });
  }
  if (!unused || !job) {
    history.idle_since = history.warned_at = std::nullopt;
    return warn(run, {});
  }
  if (now - *history.idle_since < *idle.after) return;

  const std::string finding =
      fmt::format("it has used under {}% of its {} for {}",
                  history.has_gpus ? idle.gpu_percent : idle.cpu_percent,
                  history.has_gpus ? "GPUs" : "CPUs", format_duration(*idle.after));
  const std::string name =
      job->request().spec.array ? fmt::format("{}_{}", job->row().id, run.task) : job->row().id;
  if (!history.warned_at) {
    history.warned_at = now;
    const std::string warning = fmt::format("{}, and will be ended after {} unless that changes",
                                            finding, to_rfc3339(clock_.now() + idle.grace));
    log::info("job {}: {}", name, warning);
    audit_.add("warned", job->row().tenant, name, finding, ReasonCode::idle_warning);
    return warn(run, {ReasonCode::idle_warning, warning});
  }
  if (now - *history.warned_at < idle.grace) return;
  audit_.add("culled", job->row().tenant, name, finding, ReasonCode::idle);
  const Explanation why{ReasonCode::idle, "the site ended it as idle: " + finding};
  if (!job->request().spec.array) return jobs_.stop(*job, JobState::cancelled, why);
  jobs_.touch(*job).task(run.task).request_stop(why);
}

}  // namespace spillway

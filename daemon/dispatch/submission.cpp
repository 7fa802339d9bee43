#include "daemon/dispatch/submission.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "daemon/admission/rules.hpp"
#include "daemon/billing/cost_bound.hpp"

namespace spillway {
namespace {

constexpr std::size_t avoided_nodes_max = 32;

// Slurm keeps a node without the workspace in service, and it is idle, so it would be chosen again.
std::vector<std::string> nodes_to_avoid(const Job& job) {
  if (job.attempts().empty() || job.waits.needs_avoided_nodes) return {};
  std::vector<std::string> nodes = job.attempts().back().avoided_nodes;
  for (const auto& [index, task] : job.tasks()) {
    for (const Run& run : task.runs()) {
      if (!task.outcome() && run.declined() && run.exit_code() != exit_claim_lost &&
          !run.host().empty() && nodes.size() < avoided_nodes_max &&
          std::ranges::count(nodes, run.host()) == 0)
        nodes.push_back(run.host());
    }
  }
  return nodes;
}

JobSpec spec_to_submit(const Job& job) {
  JobSpec spec = job.request().spec;
  spec.script = {};
  spec.secrets.clear();
  spec.sealed_for.clear();
  if (spec.array && job.width() < signed_width(job)) spec.array->throttle = job.width();
  if (spec.array && open_tasks(job) < std::ssize(job.tasks())) {
    std::vector<TaskIndex> open;
    for (const auto& [index, task] : job.tasks()) {
      if (!task.outcome()) open.push_back(index);
    }
    spec.array->indexes = format_indexes(open);
  }
  return spec;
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

}  // namespace

Explanation refusal_of(const Job& job, const Site& site) {
  const Config& config = site.config;
  if (!config.tenants.contains(job.row().tenant))
    return {ReasonCode::tenant_not_served, "the site no longer serves this tenant"};
  if (const auto secrets = site.secrets_of(job.request()); !secrets)
    return {ReasonCode::invalid_request, to_string(secrets.error())};
  // The offering under which it was posted may have allowed more. A task that has begun goes on.
  if (!never_sent(job)) return job.progress().refusal;
  const auto allowed =
      check_images(job.request().spec, terms_of(config.containers), config.site.name);
  if (!allowed) return {ReasonCode::not_offered, to_string(allowed.error())};
  if (const std::string type = unpriced_gpu_type(job.request()); !type.empty()) {
    return {
        ReasonCode::not_offered,
        fmt::format("GPUs of type {} have no price, so they are not on offer", in_quotes(type))};
  }
  return job.progress().refusal;
}

// Under priority/multifactor only the highest nice value is sure to put a job last. Under
// priority/basic that one stops working after a restart of the controller, and far less will do.
std::int64_t nice_of(const Job& job, const Config& config, const Controller& controller) {
  constexpr std::int64_t highest = 2'147'483'645;
  constexpr std::int64_t behind_local_jobs = 100'000'000;
  constexpr std::int64_t per_class = 1'000'000;
  const std::string& priority = job.request().spec.priority_class;
  if (config.policy_of(job.row().partition) == LocalJobsPolicy::equal)
    return class_named(config, priority).nice;
  return controller.ranks_by_age ? behind_local_jobs + per_class * rank_of_class(config, priority)
                                 : highest;
}

Attempt next_attempt(const Job& job, const std::string& user, const std::string& random,
                     const Site& site, const Controller& controller) {
  const Config& config = site.config;
  const LocalJobsPolicy policy = config.policy_of(job.row().partition);
  const bool keeps_qos = !config.classes.empty() || policy != LocalJobsPolicy::equal;
  const std::int64_t number = job.progress().attempts_made + 1;
  return {
      .number = number,
      .token = sealed(make_token(job.row().digest, number, random), user, site.key),
      .sent_at = controller.now,
      .controller_started = controller.started,
      .after_restart = controller.now - controller.in_charge_since < config.metering.lost_after,
      .qos = keeps_qos ? std::optional{class_named(config, job.request().spec.priority_class).qos}
                       : std::nullopt,
      .nice = nice_of(job, config, controller),
      .requeues_failed_launch = controller.has_prolog || job.request().spec.requeue,
      .avoided_nodes = nodes_to_avoid(job),
      .has_current_form = true,
      .grace = config.grace_of(job.row().partition),
      .yields = policy == LocalJobsPolicy::yield,
      .has_deadline = job.seen.deferral.deadline.has_value(),
  };
}

bool starts_held(const Job& job) {
  return std::ranges::any_of(job.tasks(), [&](const auto& entry) {
    return !entry.second.outcome() && must_hold(job, entry.second);
  });
}

JobSpec spec_to_prepare(JobRequest request, const Site& site) {
  request.spec.environment.merge(site.secrets_of(request).value_or(Variables{}));
  request.spec.secrets.clear();
  request.spec.sealed_for.clear();
  return std::move(request.spec);
}

Submission submission_of(const Job& job, const Attempt& attempt, const Site& site,
                         const SlurmView& slurm) {
  const Config::Tenant& tenant = site.config.tenants.at(job.row().tenant);
  return {.token = attempt.token,
          .user = job.row().user,
          .account = tenant.account,
          .spec = spec_to_submit(job),
          .qos = attempt.qos.value_or(""),
          .nice = std::max<std::int64_t>(attempt.nice, 0),
          .reservation = tenant.reservation,
          .cluster = slurm.cluster,
          .requeue_until_launch = attempt.requeues_failed_launch,
          .gpu_types = gpu_types_for(job.request(), slurm.partitions),
          .avoided_nodes = attempt.avoided_nodes};
}

Submission begin_submission(Job& job, const Site& site, const SlurmView& slurm) {
  const Attempt& attempt = job.attempts().back();
  Submission submission = submission_of(job, attempt, site, slurm);
  submission.launch = job.begin_submitting();
  submission.launch.environment[grace_variable] = std::to_string(attempt.grace->count());
  submission.launch.environment[paid_runs_variable] = std::to_string(paid_runs_of(job));
  submission.held = starts_held(job) || attempt.nice < 0;  // Such a value comes with the release.
  submission.deadline = job.seen.deferral.deadline;
  return submission;
}

}  // namespace spillway

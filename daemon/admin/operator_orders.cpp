#include "daemon/admin/operator_orders.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/log/log.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr std::size_t overrides_max = 100'000;

// One spelling for each limit, so that a later order replaces an earlier one.
std::string usual_key(std::string key) {
  if (!key.contains('.') || key.starts_with("max_gpus.")) key.insert(0, "limits.");
  if (key.ends_with(".max_gpus.any")) key.erase(key.rfind('.'));
  return key;
}

Result<std::string> reset_limit(Controls& controls, const std::string& key) {
  if (controls.overrides.erase(key) > 0)
    return fmt::format("{} is again as the config file has it", key);
  return fail(Reason::not_found, fmt::format("{} has not been changed", in_quotes(key)),
              "'spillway site limits' marks those that have");
}

std::string stop_admitting(Controls& controls, const std::string& tenant, Timestamp now) {
  if (tenant.empty()) {
    controls.draining = true;
    return "the site admits no job until 'spillway site resume'";
  }
  controls.suspended.try_emplace(tenant, now);
  return fmt::format("no job of tenant {0} is admitted until 'spillway site resume {0}'", tenant);
}

std::string resume(Controls& controls, const std::string& tenant) {
  if (!tenant.empty()) {
    return fmt::format(
        "tenant {} {}{}", tenant,
        controls.suspended.erase(tenant) > 0 ? "is no longer suspended" : "was not suspended",
        controls.draining ? ", but the site is draining" : "");
  }
  return fmt::format("{}{}",
                     std::exchange(controls.draining, false) ? "the site admits jobs again"
                                                             : "the site was not draining",
                     controls.suspended.empty()
                         ? ""
                         : fmt::format("; {} tenant(s) stay suspended", controls.suspended.size()));
}

}  // namespace

Result<std::string> OperatorOrders::set_limit(Controls& controls, const std::string& key,
                                              const std::string& value) const {
  Config trial = live_config_.site().config;
  if (auto valid = apply_override(trial, key, value); !valid) return fail(valid.error());
  if (controls.overrides.size() >= overrides_max) {
    return fail(Reason::too_large, "too many limits have been changed",
                "move them into the config file, and reset them");
  }
  controls.overrides[key] = value;
  return fmt::format("{} is now {}, whatever the config file says", key, value);
}

Result<std::string> OperatorOrders::amend(Controls& controls, const AdminCommand& command) const {
  const std::string& subject = command.subject;
  if (command.verb == Verb::set_limit)
    return set_limit(controls, usual_key(subject), command.value);
  if (command.verb == Verb::reset_limit) return reset_limit(controls, usual_key(subject));
  const bool known =
      live_config_.site().config.tenants.contains(subject) || controls.suspended.contains(subject);
  if (!known && (!subject.empty() || command.verb == Verb::suspend)) {
    return fail(
        Reason::not_found, fmt::format("the site serves no tenant {}", in_quotes(subject)),
        "name one of the config file, or one that 'spillway site status' shows a lease for");
  }
  if (command.verb == Verb::resume) return resume(controls, subject);
  return stop_admitting(controls, subject, clock_.now()) +
         (command.verb == Verb::cancel_all ? "" : "; those in Slurm go on");
}

Result<std::string> OperatorOrders::obey(const AdminCommand& command) {
  Controls controls = live_config_.controls();
  auto message = amend(controls, command);
  if (!message) return message;
  const bool recalls = command.verb == Verb::cancel_all;
  const auto saved = journal_.write([&]() -> Result<void> {
    if (recalls)
      *message = fmt::format("{} job(s) are being cancelled, and {}",
                             journal_.recall(command.subject), *message);
    journal_.save_controls(to_json(controls));
    const bool of_tenant = !is_one_of(command.verb, Verb::set_limit, Verb::reset_limit);
    journal_.add_audit({.at = clock_.now(),
                        .event = std::string{name_of(command.verb)},
                        .tenant = of_tenant ? command.subject : "",
                        .by = command.by,
                        .detail = *message});
    return {};
  });
  if (!saved)
    return fail(saved.error().reason, "nothing was changed: " + saved.error().cause,
                saved.error().fix);
  live_config_.adopt(std::move(controls));
  for (const Job* job : jobs_.in_memory()) {
    if (recalls && (command.subject.empty() || job->row().tenant == command.subject))
      jobs_.touch(*job).recall();
  }
  log::info("by order of {}: {}", command.by, *message);
  return message;
}

Result<std::string> OperatorOrders::cancel_job(const AdminCommand& command) {
  const auto loaded = journal_.read([&] { return Result<Job*>{jobs_.load(command.subject)}; });
  if (!loaded) return fail(loaded.error());
  Job* job = *loaded;
  if (!job) return fail(Reason::conflict, "the job has already ended");
  const std::string name = job->row().id + (command.task ? fmt::format("_{}", *command.task) : "");
  Task* task = command.task && job->request().spec.array ? job->find_task(*command.task) : nullptr;
  if (command.task && !task)
    return fail(Reason::not_found, "there is no task " + name, "name the whole job");
  if (job->stop() || (task && (task->stop() || task->outcome())))
    return fail(Reason::conflict, fmt::format("job {} has ended, or is ending already", name));

  const Explanation why{ReasonCode::cancelled_by_operator,
                        "the site's operator cancelled it: " +
                            shortened(printable(command.value), limits::label_bytes)};
  task ? task->request_stop(why) : jobs_.stop(*job, JobState::cancelled, why);
  audit_.add({.event = std::string{name_of(command.verb)},
              .tenant = job->row().tenant,
              .job = name,
              .by = command.by,
              .detail = command.value,
              .reason_code = why.code});
  log::info("by order of {}: job {} is cancelled", command.by, name);
  return fmt::format("job {} of tenant {} is being cancelled", name, job->row().tenant);
}

void OperatorOrders::mark_changes(std::vector<LimitUse>& limits) const {
  auto unlisted = live_config_.controls().overrides;
  for (LimitUse& use : limits) {
    if (auto order = unlisted.extract(key_of(use))) use.changed = std::move(order.mapped());
  }
  for (const auto& [key, value] : unlisted) {
    const std::size_t most = key.rfind(".max_");
    const std::size_t dot = most == std::string::npos ? key.rfind('.') : most;
    limits.push_back({.table = key.substr(0, dot),
                      .resource = key.substr(most == dot ? dot + 5 : dot + 1),
                      .changed = value});
  }
}

}  // namespace spillway

// The part of Engine that answers the operator and the file service, between two steps.
#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "daemon/engine/engine.hpp"

namespace spillway {
namespace {

constexpr std::int64_t set_aside_shown = 20;

Result<AdminAnswer> saying(Result<std::string> message) {
  if (!message) return fail(message.error());
  return AdminAnswer{.message = std::move(*message)};
}

}  // namespace

Result<AdminAnswer> Engine::answer(const AdminCommand& command) {
  switch (command.verb) {
    case Verb::status:
    case Verb::limits:
      return answer_status(command.verb == Verb::limits);
    case Verb::set_limit:
    case Verb::reset_limit:
    case Verb::drain:
    case Verb::resume:
    case Verb::suspend:
    case Verb::cancel_all:
      return saying(orders_.obey(command));
    case Verb::cancel_job:
      return saying(cancel_job(command));
    case Verb::remove_tenant:
    case Verb::erase_tenant:
    case Verb::readmit_tenant: {
      const auto progress = removals_.obey(command);
      if (!progress) return fail(progress.error());
      return AdminAnswer{.removal = *progress};
    }
    case Verb::close_month:
    case Verb::draft_statement:
    case Verb::sign_statement:
    case Verb::credit_job:
    case Verb::sign_head:
      return saying(keep_books(command));
    case Verb::reload:
      break;
  }
  return fail(Reason::internal, "a reload blocks, so it is not the engine's to answer");
}

Result<AdminAnswer> Engine::answer_status(bool with_limits) {
  auto current = status();
  if (!current) return fail(current.error());
  return journal_.read([&]() -> Result<AdminAnswer> {
    AdminAnswer answer{.status = std::move(*current)};
    if (!with_limits) return answer;
    orders_.mark_changes(answer.limits = admission_.limits());
    const Timestamp today = std::chrono::floor<std::chrono::days>(clock_.now());
    answer.today = journal_.capacity_between(today, today);
    for (const auto& [name, partition] : site_.config.partitions) {
      if (std::ranges::count(answer.today, name, &CapacityDay::partition) == 0)
        answer.today.push_back({today, name});
    }
    return answer;
  });
}

Result<std::string> Engine::cancel_job(const AdminCommand& command) {
  if (journal_outage_.active()) return fail(journal_outage_.error());
  auto message = orders_.cancel_job(command);
  return !message || save() ? message : fail(journal_outage_.error());
}

Result<std::string> Engine::keep_books(const AdminCommand& command) {
  // The latest view may hold the last of a month's use.
  if (command.verb == Verb::close_month && !save()) return fail(journal_outage_.error());
  MarketLink* link = markets_.find(command.market.empty() ? ledger_market : command.market);
  if (!link) {
    return fail(Reason::not_found, "the daemon does not sell on that market",
                "restart it if its config has changed");
  }
  return command.verb == Verb::sign_head ? link->sign_head(command.subject)
                                         : month_close_.obey(command, *link);
}

std::vector<std::string> Engine::problems() const {
  std::vector<std::string> found = offers_.problems();
  const auto add = [&](const std::vector<std::string>& more) {
    std::ranges::copy_if(more, std::back_inserter(found), std::not_fn(&std::string::empty));
  };
  add({reload_problem_, queue_poller_.problem(), workspace_view_.problem, idle_watch_.problem(),
       disk_watch_.problem()});
  std::vector outages{&journal_outage_, &slurm_.outage, &accounting_.outage()};
  if (!slurm_.outage.active()) outages.push_back(&local_jobs_.outage());
  for (const MarketLink& link : markets_.all()) {
    outages.push_back(&link.outage());
    add(link.backlog().problems);
  }
  for (const Outage* outage : outages) {
    if (outage->active()) found.push_back(outage->problem());
  }
  add(dispatcher_.problems(admission_));
  add(task_finisher_.problems());
  add(input_staging_.problems());
  return found;
}

Result<SiteStatus> Engine::status() {
  return journal_.read([&]() -> Result<SiteStatus> {
    const Config& config = site_.config;
    const Controls& controls = live_config_.controls();
    SiteStatus status{.site = config.site.name,
                      .problems = problems(),
                      .jobs = {.waiting = journal_.waiting_count(),
                               .active = jobs_.active_count(),
                               .max = config.limits.overall.amounts.at(resource::jobs)},
                      .closed = closures_.of_site().text,
                      .draining = controls.draining,
                      .pool_users = std::ssize(config.pool.users),
                      .events = audit_.events(),
                      .set_aside = journal_.set_aside_lately(set_aside_shown)};
    for (const auto& [tenant, since] : controls.suspended) status.suspended.push_back(tenant);
    for (const auto& [tenant, lease] : controls.leases) status.leases[tenant] = lease.user;
    for (const auto& [reason, jobs] : audit_.reasons())
      status.reasons.push_back({reason.first, reason.second, jobs});
    bool connected = slurm_.controller.has_value();
    for (MarketLink& link : markets_.all())
      connected &= status.markets.emplace_back(link.status()).connected;
    if (!connected && status.problems.empty())
      status.problems.emplace_back("it is still connecting");
    status.healthy = status.problems.empty();
    return status;
  });
}

// Only as its own user can a job be cancelled or its claims read.
Result<void> Engine::check_users(const Config& config) const {
  for (const Job* job : jobs_.active()) {
    const JobRow& row = job->row();
    const auto tenant = config.tenants.find(row.tenant);
    if (never_sent(*job) || (tenant != config.tenants.end() && tenant->second.user == row.user))
      continue;
    return fail(Reason::conflict,
                fmt::format("job {} of tenant {} is in Slurm as user {}, which the config no "
                            "longer gives that tenant",
                            row.id, row.tenant, row.user),
                fmt::format("keep [tenants.{}] with user = \"{}\" until its jobs have ended",
                            row.tenant, row.user));
  }
  return {};
}

Result<void> Engine::check(const Site& filed) const {
  return check_users(live_config_.with(filed).config);
}

void Engine::note_reload(const std::string& by, const Result<std::string>& outcome) {
  reload_problem_ = outcome ? "" : "the old settings stay, since " + to_string(outcome.error());
  audit_.add({.event = outcome ? "reload" : "reload_failed",
              .by = by,
              .detail = outcome.value_or(reload_problem_)});
}

bool Engine::lease(const std::string& tenant, const PublicKey& key) {
  lease_user(live_config_, audit_, tenant, key);
  return site_.tenant_keys.contains(tenant);
}

Result<std::optional<JobAuthor>> Engine::author_of(const std::string& tenant,
                                                   const std::string& folder_name) {
  return journal_.read([&]() -> Result<std::optional<JobAuthor>> {
    for (const Digest& digest :
         journal_.digests_from(folder_name.substr(folder_name.rfind('-') + 1))) {
      const JobRow row = journal_.job(digest)->row;
      if (row.tenant != tenant || folder_of(row).name != folder_name) continue;
      const JobRequest request = read_request(journal_, digest);
      return JobAuthor{request.request_id, last_grant_of(request)};
    }
    return std::nullopt;
  });
}

Result<JobAccess> Engine::access_to(const std::string& tenant, const std::string& folder_name) {
  const auto active = jobs_.active();
  const auto found = std::ranges::find_if(active, [&](const Job* job) {
    return job->row().tenant == tenant && folder_name.ends_with(job->row().digest.substr(0, 8)) &&
           folder_of(job->row()).name == folder_name;
  });
  JobAccess access{.id = printable(job_in_folder_name(folder_name)), .ports = slurm_.srun_ports};
  if (found == active.end()) return access;
  const Job& job = **found;
  access.user = job.row().user;
  access.is_array = job.request().spec.array.has_value();
  for (const auto& [index, task] : job.tasks()) {
    for (const Run& run : task.runs()) {
      const Attempt* attempt = job.find_attempt(run.token());
      if (!run.is_live() || run.state() != SlurmState::running || !attempt || !attempt->slurm_job())
        continue;
      access.runs.push_back({index, run.token(), *attempt->slurm_job(), run.id(), run.host(),
                             run.allocation().value_or(Allocation{})});
    }
  }
  return access;
}

Result<void> Engine::audit(AuditEntry entry) {
  if (!journal_outage_.active()) audit_.add(std::move(entry));
  if (!journal_outage_.active() && save()) return {};
  return fail(Reason::conflict, "the site cannot write its audit log just now", "try again later");
}

}  // namespace spillway

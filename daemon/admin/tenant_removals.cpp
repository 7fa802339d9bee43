#include "daemon/admin/tenant_removals.hpp"

#include <fmt/core.h>

#include "adapters/log/log.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr Millis check_interval{250};
constexpr std::int64_t requests_per_order = 256;  // So that the engine is not held up.

}  // namespace

Result<RemovalProgress> TenantRemovals::obey(const AdminCommand& command) {
  if (command.verb == Verb::remove_tenant) return remove(command);
  return command.verb == Verb::erase_tenant ? erase(command) : readmit(command);
}

void TenantRemovals::record(const AdminCommand& command, const Controls& controls,
                            std::string detail) {
  journal_.save_controls(to_json(controls));
  journal_.add_audit({.at = clock_.now(),
                      .event = std::string{name_of(command.verb)},
                      .tenant = command.subject,
                      .by = command.by,
                      .detail = std::move(detail)});
}

Result<RemovalProgress> TenantRemovals::remove(const AdminCommand& command) {
  const std::string& tenant = command.subject;
  const bool cancels = command.value == cancel_its_jobs;
  Controls controls = live_config_.controls();
  const bool is_new = !controls.removals.contains(tenant);
  auto progress = journal_.write([&]() -> Result<RemovalProgress> {
    const auto served = live_config_.site().config.tenants.find(tenant);
    const bool is_served = served != live_config_.site().config.tenants.end();
    if (is_new && !is_served && !controls.leases.contains(tenant) &&
        journal_.request_bytes(tenant) == 0) {
      return fail(
          Reason::not_found, fmt::format("the site has no tenant {}", in_quotes(tenant)),
          "name one of the config file, or one that 'spillway site status' shows a lease for");
    }
    if (is_new) {
      controls.removals[tenant] = {.user = is_served ? served->second.user : "",
                                   .is_filed = live_config_.is_filed(tenant)};
    }
    const std::int64_t cancelled = is_new || cancels ? journal_.recall(tenant, cancels) : 0;
    if (is_new || cancelled > 0)
      record(command, controls, fmt::format("{} job(s) are cancelled", cancelled));
    return RemovalProgress{journal_.open_jobs_of(tenant), controls.removals.at(tenant).is_gone};
  });
  if (!progress) return progress;
  if (is_new) live_config_.adopt(std::move(controls));
  for (const Job* job : jobs_.in_memory()) {
    if (job->row().tenant == tenant && (cancels || (is_new && job->phase() == Phase::waiting)))
      jobs_.touch(*job).recall();
  }
  return progress;
}

void TenantRemovals::finish_due() {
  if (clock_.ticks() < check_at_) return;
  check_at_ = clock_.ticks() + check_interval;
  std::vector<std::string> gone;
  for (const auto& [tenant, removal] : live_config_.controls().removals) {
    // Only as its user can the last logs be read.
    if (!removal.is_gone && journal_.open_jobs_of(tenant) == 0 &&
        (removal.user.empty() || !journal_.has_unsent_logs(tenant)))
      gone.push_back(tenant);
  }
  for (const std::string& tenant : gone) {
    live_config_.finish_removal(tenant);
    audit_.add("removed", tenant, {}, "its last job has ended");
    log::info("tenant {} is removed", tenant);
  }
}

// Whoever gives this order has deleted the tenant's files.
Result<RemovalProgress> TenantRemovals::erase(const AdminCommand& command) {
  const std::string& tenant = command.subject;
  Controls controls = live_config_.controls();
  const auto removal = controls.removals.find(tenant);
  if (removal == controls.removals.end() || !removal->second.is_gone)
    return fail(Reason::conflict, fmt::format("tenant {} has not been removed", in_quotes(tenant)));
  const auto is_done = journal_.write([&]() -> Result<bool> {
    for (std::int64_t count = 0; count < requests_per_order; ++count) {
      const auto digest = journal_.oldest_ended_request(tenant);
      if (digest) {
        reduce_to_outline(journal_, *digest, read_request(journal_, *digest));
        continue;
      }
      journal_.forget_files_of(tenant);
      // At a repeat, the user may be another tenant's already.
      if (!std::exchange(removal->second.is_erased, true))
        controls.first_admissions.erase(removal->second.user);
      record(command, controls, "its files and scripts are deleted");
      return true;
    }
    return false;
  });
  if (!is_done) return fail(is_done.error());
  if (!*is_done) return RemovalProgress{.is_gone = true};
  live_config_.adopt(std::move(controls));
  if (auto emptied = journal_.database().empty_log(); !emptied) return fail(emptied.error());
  return RemovalProgress{.is_gone = true, .is_erased = true};
}

Result<RemovalProgress> TenantRemovals::readmit(const AdminCommand& command) {
  Controls controls = live_config_.controls();
  if (controls.removals.erase(command.subject) == 0) return RemovalProgress{};
  const auto saved = journal_.write([&]() -> Result<void> {
    record(command, controls, "it is served again");
    return {};
  });
  if (!saved) return fail(saved.error());
  live_config_.adopt(std::move(controls));
  return RemovalProgress{};
}

}  // namespace spillway

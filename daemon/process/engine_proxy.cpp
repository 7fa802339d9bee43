#include "daemon/process/engine_proxy.hpp"

#include "adapters/log/log.hpp"
#include "daemon/process/reload.hpp"

namespace spillway {
namespace {

constexpr Seconds patience{3};

}  // namespace

// Work that has not begun in time never does, so an order that failed has not been carried out.
template <class Work>
std::invoke_result_t<Work> EngineProxy::on_loop(Work work) {
  const auto task =
      std::make_shared<std::packaged_task<std::invoke_result_t<Work>()>>(std::move(work));
  const auto taken = std::make_shared<std::atomic_flag>();
  auto future = task->get_future();
  loop_.post([task, taken] {
    if (!taken->test_and_set()) (*task)();
  });
  if (future.wait_for(patience) == std::future_status::ready || taken->test_and_set())
    return future.get();
  return fail(Reason::unavailable, "spillwayd is stalled", "check the disk under its state folder");
}

Result<AdminAnswer> EngineProxy::answer(const AdminCommand& command) {
  if (command.verb == Verb::reload) return reload(command.by);
  return on_loop([&] { return engine_.answer(command); });
}

bool EngineProxy::lease(const std::string& tenant, const PublicKey& key) {
  return on_loop([&]() -> Result<bool> { return engine_.lease(tenant, key); }).value_or(true);
}

Result<std::optional<JobAuthor>> EngineProxy::author_of(const std::string& tenant,
                                                        const std::string& folder) try {
  return on_loop([&] { return engine_.author_of(tenant, folder); });
} catch (const std::runtime_error&) {  // One damaged row must not end the file service's thread.
  return fail(Reason::internal, "the site cannot read its record of that job",
              "use the tenant's own key, and tell the site's operator");
}

Result<JobAccess> EngineProxy::access_to(const std::string& tenant, const std::string& folder) {
  return on_loop([&] { return engine_.access_to(tenant, folder); });
}

Result<void> EngineProxy::audit(AuditEntry entry) {
  return on_loop([&] { return engine_.audit(std::move(entry)); });
}

Result<AdminAnswer> EngineProxy::reload(const std::string& by) {
  const std::scoped_lock lock(reloading_);
  auto next = reread(*started_.launcher, started_.origin, started_.site);
  const auto adopt = [&]() -> Result<std::string> {
    if (!next) return fail(next.error());
    if (auto fits = engine_.check(next->site); !fits) return fail(fits.error());
    if (auto taken = started_.launcher->recast(next->digest); !taken) return fail(taken.error());
    apply_log_settings(next->site.config);
    engine_.adopt(std::move(next->site));
    return fmt::format("reloaded {} (SHA-256 {})", started_.origin.config_path, next->digest);
  };
  const auto outcome = on_loop([&] {
    Result<std::string> adopted = adopt();
    engine_.note_reload(by, adopted);
    return adopted;
  });
  if (outcome) {
    log::info("{}", *outcome);
    return AdminAnswer{.message = *outcome};
  }
  Error error = outcome.error();
  error.cause.insert(0, "the old settings stay, since ");
  log::error("{}", to_string(error));
  return fail(error);
}

}  // namespace spillway

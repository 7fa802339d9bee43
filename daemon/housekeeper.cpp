#include "daemon/housekeeper.hpp"

#include <algorithm>

#include "adapters/log/log.hpp"

namespace spillway {
namespace {

constexpr std::int64_t folders_per_round = 256;
constexpr std::ptrdiff_t rounds_at_once = 2;
constexpr Seconds first_round_within{300};

}  // namespace

Housekeeper::Housekeeper(Context& context) : context_(context) {
  const Config& config = context.site.config;
  const Ticks first = context.ticks() + std::min(config.storage.check_interval, first_round_within);
  for (const auto& [name, tenant] : config.tenants) rounds_[name].due = first;
}

void Housekeeper::consider(const Job& job) {
  if (job.row.phase != Phase::finished || job.row.user.empty()) return;
  const Timestamp now = context_.ports.clock.now();
  context_.ports.journal.add_folder(
      job.row.tenant, folder_of(job.row).name,
      context_.controller ? std::max(now, context_.controller->now) : now);
}

void Housekeeper::act() {
  if (!context_.slurm_answers()) return;
  auto busy = std::ranges::count_if(rounds_, [](const auto& entry) { return entry.second.busy; });
  for (auto& [tenant, round] : rounds_) {
    if (round.busy || context_.ticks() < round.due || busy++ >= rounds_at_once) continue;
    tidy(tenant, round);
  }
}

void Housekeeper::tidy(const std::string& tenant, Round& round) {
  const Config& config = context_.site.config;
  Journal& journal = context_.ports.journal;
  round.due = context_.ticks() + config.storage.check_interval;
  // By the earlier of two clocks, so that one that steps removes nothing early.
  const Timestamp before =
      std::min(context_.ports.clock.now(), context_.controller->now) - config.storage.retention;
  const auto expired = journal.read([&]() -> Result<std::vector<std::string>> {
    return journal.folders_before(tenant, before, folders_per_round);
  });
  if (!expired) return;
  round.busy = true;
  const Tidying tidying{{tenant, config.tenants.at(tenant).user}, *expired};
  context_.ports.workspace.tidy(tidying, [this, &journal, &round, tidying](Result<void> done) {
    round.busy = false;
    if (done && !tidying.expired.empty()) {
      done = journal.write([&]() -> Result<void> {
        for (const auto& name : tidying.expired) journal.remove_folder(tidying.folder.tenant, name);
        return {};
      });
    }
    if (!done) {
      log::warn("cannot tidy the files of tenant {}: {}", tidying.folder.tenant,
                to_string(done.error()));
    } else if (std::ssize(tidying.expired) == folders_per_round) {
      round.due = context_.ticks();
    }
  });
}

}  // namespace spillway

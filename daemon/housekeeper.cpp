#include "daemon/housekeeper.hpp"

#include <algorithm>

#include "adapters/log/log.hpp"

namespace spillway {
namespace {

constexpr std::int64_t folders_per_round = 256;
constexpr std::ptrdiff_t rounds_at_once = 2;
constexpr Seconds first_round_within{300};

}  // namespace

void Housekeeper::notice_tenants() {
  const Config& config = context_.site.config;
  const Ticks first =
      context_.ticks() + std::min(config.storage.check_interval, first_round_within);
  for (const auto& [name, tenant] : config.tenants) rounds_.try_emplace(name, first);
  std::erase_if(rounds_, [&](const auto& entry) {
    return !entry.second.busy && !config.tenants.contains(entry.first);
  });
}

void Housekeeper::consider(const Job& job) {
  if (job.row.phase != Phase::finished) return;
  Journal& journal = context_.ports.journal;
  const Timestamp now =
      std::max(context_.ports.clock.now(), context_.controller.value_or(Controller{}).now);

  journal.note_end(job.row.digest, now);
  release_if_unstarted(journal, job);
  if (!job.row.user.empty()) journal.add_folder(job.row.tenant, folder_of(job.row).name, now);
}

// So that one clock that steps removes nothing early.
Timestamp Housekeeper::earlier_clock() const {
  return std::min(context_.ports.clock.now(), context_.controller->now);
}

void Housekeeper::prune() {
  const Config::Storage& storage = context_.site.config.storage;
  Journal& journal = context_.ports.journal;
  const auto more = journal.write([&]() -> Result<bool> {
    return journal.prune(earlier_clock() - storage.journal_retention, earlier_clock());
  });
  if (!more) log::warn("cannot prune the journal: {}", to_string(more.error()));
  prune_at_ = context_.ticks() + (more.value_or(false) ? Seconds{1} : storage.check_interval);
}

void Housekeeper::act() {
  if (!context_.slurm_answers()) return;
  if (context_.ticks() >= prune_at_) prune();
  auto busy = std::ranges::count_if(rounds_, [](const auto& entry) { return entry.second.busy; });
  for (auto& [tenant, round] : rounds_) {
    if (round.busy || context_.ticks() < round.due ||
        !context_.site.config.tenants.contains(tenant))
      continue;
    if (busy++ >= rounds_at_once) break;
    tidy(tenant, round);
  }
}

void Housekeeper::tidy(const std::string& tenant, Round& round) {
  const Config& config = context_.site.config;
  Journal& journal = context_.ports.journal;
  round.due = context_.ticks() + config.storage.check_interval;
  const Timestamp before = earlier_clock() - config.storage.retention;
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

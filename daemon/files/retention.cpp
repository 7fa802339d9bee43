#include "daemon/files/retention.hpp"

#include <algorithm>

#include "adapters/log/log.hpp"

namespace spillway {
namespace {

constexpr std::int64_t folders_per_round = 256;
constexpr std::ptrdiff_t rounds_at_once = 2;
constexpr Seconds first_round_within{300};

}  // namespace

void Retention::notice_tenants() {
  const Config& config = site_.config;
  const Ticks first = clock_.ticks() + std::min(config.storage.check_interval, first_round_within);
  for (const auto& [name, tenant] : config.tenants) rounds_.try_emplace(name, first);
  std::erase_if(rounds_, [&](const auto& entry) {
    return !entry.second.busy && !config.tenants.contains(entry.first);
  });
}

void Retention::consider(const Job& job) {
  if (job.phase() != Phase::finished) return;
  const Timestamp now = std::max(clock_.now(), slurm_.controller.value_or(Controller{}).now);

  journal_.note_end(job.row().digest, now);
  release_if_unstarted(journal_, job);
  if (!job.row().user.empty())
    journal_.add_folder(job.row().tenant, folder_of(job.row()).name, now);
}

// So that one clock that steps removes nothing early.
Timestamp Retention::earlier_clock() const {
  return std::min(clock_.now(), slurm_.controller->now);
}

void Retention::prune() {
  const Config::Storage& storage = site_.config.storage;
  const auto more = journal_.write([&]() -> Result<bool> {
    return journal_.prune(earlier_clock() - storage.journal_retention, earlier_clock());
  });
  if (!more) log::warn("cannot prune the journal: {}", to_string(more.error()));
  prune_at_ = clock_.ticks() + (more.value_or(false) ? Seconds{1} : storage.check_interval);
}

void Retention::act() {
  if (!slurm_.answers()) return;
  if (clock_.ticks() >= prune_at_) prune();
  auto busy = std::ranges::count_if(rounds_, [](const auto& entry) { return entry.second.busy; });
  for (auto& [tenant, round] : rounds_) {
    if (round.busy || clock_.ticks() < round.due || !site_.config.tenants.contains(tenant))
      continue;
    if (busy++ >= rounds_at_once) break;
    tidy(tenant, round);
  }
}

void Retention::tidy(const std::string& tenant, Round& round) {
  const Config& config = site_.config;
  round.due = clock_.ticks() + config.storage.check_interval;
  const Timestamp before = earlier_clock() - config.storage.retention;
  const auto expired = journal_.read([&]() -> Result<std::vector<std::string>> {
    return journal_.folders_before(tenant, before, folders_per_round);
  });
  if (!expired) return;
  round.busy = true;
  const Tidying tidying{{tenant, config.tenants.at(tenant).user}, *expired};
  workspace_.tidy(tidying, [this, &round, tidying](Result<void> done) {
    round.busy = false;
    if (done && !tidying.expired.empty()) {
      done = journal_.write([&]() -> Result<void> {
        for (const auto& name : tidying.expired)
          journal_.remove_folder(tidying.folder.tenant, name);
        return {};
      });
    }
    if (!done) {
      log::warn("cannot tidy the files of tenant {}: {}", tidying.folder.tenant,
                to_string(done.error()));
    } else if (std::ssize(tidying.expired) == folders_per_round) {
      round.due = clock_.ticks();
    }
  });
}

}  // namespace spillway

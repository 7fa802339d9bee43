// The site's own jobs: what a census shows of them, and how the market's make way.
#include <ranges>

#include "tests/sim/slurm/model.hpp"

namespace spillway::sim {

// Each run takes one place, and the runs that started last lose least.
Census SlurmModel::census(const CensusQuery& query) {
  Census census{.now = world_.now(), .took = setup_.took / 10};
  PartitionCensus& batch = census.partitions["batch"];
  batch.cpus = setup_.running_max;
  std::multimap<Timestamp, const SlurmJob*> candidates;
  std::int64_t room = setup_.running_max;
  for (const Record& record : std::views::values(state_.records)) {
    const SlurmJob& row = record.row;
    const std::string id = std::to_string(std::to_underlying(row.id));
    if (record.is_local() && row.state == SlurmState::pending)
      census.waiting.push_back({id, row.submitted});
    if (record.is_local() && row.start) census.started[id] = *row.start;
    if (row.state != SlurmState::running) continue;
    ++(record.is_local() ? batch.local_cpus : batch.market_cpus);
    if (std::ranges::count(query.leaving, row.id) > 0) continue;
    --room;
    if (record.job && !query.yielding.empty() && shown_in_queue(record).start)
      candidates.emplace(*row.start, &row);
  }
  batch.local_pending = std::ssize(census.waiting);
  batch.is_wanted = batch.local_pending > 0;
  for (WaitingLocalJob& job : census.waiting) {
    if (room-- > 0 || candidates.empty()) continue;
    const SlurmJob& victim = *candidates.extract(std::prev(candidates.end())).mapped();
    job.blocked_in = "batch";
    census.in_the_way.push_back({victim.token, victim.id, job.id});
    state_.records.at(victim.id).run->was_in_the_way = true;
  }
  return census;
}

std::optional<Timestamp> SlurmModel::local_waits_since() const {
  for (const Record& record : std::views::values(state_.records)) {
    if (record.is_local() && record.row.state == SlurmState::pending) return record.row.submitted;
  }
  return std::nullopt;
}

// A wrapper heeds the signal once its script runs. Half of the scripts use up their grace.
void SlurmModel::ask_to_yield(const Record& record) {
  world_.findings.require(Promise::signed_work, record.job->id,
                          world_.slurm.policy == LocalJobsPolicy::yield,
                          "was told to yield at a site whose jobs do not");
  for (Process& each : processes_) {
    if (each.self.slurm_job_id != record.row.id || !each.job || !each.claimed || each.finished_at ||
        each.exit_code || each.killed_at)
      continue;
    world_.note("runs told to yield", describe(record));
    each.run->was_told_to_yield = true;
    each.killed_at = world_.ticks() + (world_.chance(50) ? Seconds{0} : world_.slurm.grace);
    each.left = Millis::max();
  }
}

void SlurmModel::end_yielded(Process& process) {
  process.run->seconds_at_finish = (world_.now() - process.run->start).count();
  if (world_.workspace_hung) {
    process.job->lost_a_note = true;
  } else {
    folders_.leave_note(process.folder, process.self, {killed_by_term, true});
  }
  process.exit_code = killed_by_term;
}

}  // namespace spillway::sim

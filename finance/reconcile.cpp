#include "finance/reconcile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace spillway::finance {
namespace {

std::string in_words(const Quantities& used) {
  return fmt::format("{} CPU-s, {} MiB-s and {} GPU-s", used.cpu_seconds, used.memory_mib_seconds,
                     gpu_count({.gpus = used.gpu_seconds}));
}

// An attempt that lost its claim, or was never launched, ran none of the tenant's work.
bool did_work(const SlurmJob& row) {
  const bool declined = row.exit_code == exit_claim_lost || row.exit_code == exit_claim_unwritable;
  return row.start && row.seconds > 0 && !declined && row.state != SlurmState::launch_failed;
}

// If its script had not started by then, the task got another attempt, and only one is signed.
bool was_cut_off(const SlurmJob& row) {
  return is_one_of(row.state, SlurmState::node_failed, SlurmState::preempted);
}

}  // namespace

void describe(Json& json, Difference& difference) {
  json.field("against", difference.against);
  json.field("job", difference.job);
  json.field("difference", difference.what);
}

void SignedRuns::add(const UsageRecord& record, bool selected) {
  if (record.credit) return;
  const std::pair key{record.request, record.task.value_or(0)};
  const auto [first, last] = runs_.equal_range(key);
  auto found =
      std::find_if(first, last, [&](const auto& each) { return each.second.first == record.run; });
  if (found == last) {
    found = runs_.emplace(
        key, std::pair{record.run, Run{record.task ? fmt::format("{}_{}", record.job, *record.task)
                                                   : record.job,
                                       record.start, record.slurm_job_id}});
  }
  Run& run = found->second.second;
  run.seconds += record.seconds;
  run.quantities = std::move(run.quantities) + record.quantities;
  run.relief = record.relief;
  run.ended = record.last;
  run.selected |= selected;
}

std::int64_t SignedRuns::count() const {
  return std::ranges::count_if(runs_, [](const auto& each) {
    return each.second.second.selected && each.second.second.ended;
  });
}

std::optional<Timestamp> SignedRuns::earliest() const {
  std::optional<Timestamp> first;
  for (const auto& [key, numbered] : runs_) {
    if (numbered.second.selected)
      first = std::min(numbered.second.start, first.value_or(Timestamp::max()));
  }
  return first;
}

std::string SignedRuns::mismatch(const Run& run, const SlurmJob& row) {
  // A prolog is free, and so is what a job runs past its walltime, which is whole minutes.
  const std::int64_t setup = (run.start - *row.start).count();
  const bool overran = run.seconds > 0 && run.seconds % 60 == 0;
  const std::int64_t seconds =
      overran || run.relief ? std::min(row.seconds - setup, run.seconds) : row.seconds - setup;
  const auto stretches =
      row.stretches.empty() ? std::vector<Stretch>{{0, row.allocation}} : row.stretches;
  Quantities expected = held_for(stretches, setup + seconds) - held_for(stretches, setup);
  // Accounting has GPUs, and their types, only where the site tracks them.
  const bool untyped =
      expected.gpu_seconds.contains(untyped_gpu) &&
      gpu_count({.gpus = expected.gpu_seconds}) == gpu_count({.gpus = run.quantities.gpu_seconds});
  if (expected.gpu_seconds.empty() || untyped) expected.gpu_seconds = run.quantities.gpu_seconds;
  if (expected == run.quantities) return {};
  return fmt::format("{} are signed, but Slurm job {} had {}", in_words(run.quantities),
                     std::to_underlying(row.id), in_words(expected));
}

std::vector<Difference> SignedRuns::against(const std::vector<SlurmJob>& accounted,
                                            const Periods& periods) const {
  constexpr std::size_t digest_bytes = 64;
  std::vector<Difference> differences;
  std::set<const Run*> matched;
  for (const SlurmJob& row : accounted) {
    const Digest digest = row.token.substr(token_prefix.size(), digest_bytes);
    if (!row.start || !is_sha256(digest)) continue;
    const auto [first, last] = runs_.equal_range({digest, row.tasks.front()});
    auto found = std::find_if(
        first, last, [&](const auto& each) { return each.second.second.start == row.start; });
    if (found == last) {  // Its records start where its prologs ended.
      found = std::find_if(first, last, [&](const auto& each) {
        const Run& run = each.second.second;
        return run.id == row.id && run.start > row.start && run.start <= row.end;
      });
    }
    const auto is_other_attempt = [&](const auto& each) { return each.second.second.id != row.id; };
    if (found != last && (did_work(row) || mismatch(found->second.second, row).empty())) {
      const Run& run = found->second.second;
      matched.insert(&run);
      if (std::string what = run.selected && run.ended ? mismatch(run, row) : ""; !what.empty())
        differences.push_back({"slurm", run.name, std::move(what)});
    } else if (did_work(row) && row.end && periods.holds(period_at(*row.start)) &&
               !(was_cut_off(row) && std::any_of(first, last, is_other_attempt))) {
      differences.push_back(
          {"slurm", first == last ? "?" : first->second.second.name,
           fmt::format("Slurm job {} of user {} ran for {} s from {}, and no record covers it",
                       std::to_underlying(row.id), row.user, row.seconds, to_rfc3339(*row.start))});
    }
  }
  for (const auto& [key, numbered] : runs_) {
    const Run& run = numbered.second;
    if (!run.selected || !run.ended || matched.contains(&run)) continue;
    differences.push_back({"slurm", run.name,
                           fmt::format("{} s from {} are signed, but accounting has no such run",
                                       run.seconds, to_rfc3339(run.start))});
  }
  return differences;
}

}  // namespace spillway::finance

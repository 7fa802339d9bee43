#include "daemon/job/changes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"

namespace spillway {
namespace {

std::string growth(const Job& job, const Attempt& attempt, const SlurmJob& row) {
  const JobSpec& spec = job.request().spec;
  const Demand& now = row.demand;
  const Demand granted = attempt.granted.value_or(Demand{});
  const auto over = [&](std::int64_t Demand::* part, std::int64_t signed_for) {
    return now.*part > std::max(signed_for, granted.*part);
  };
  if (now.partition != spec.partition && now.partition != granted.partition) {
    return "its partition became " + in_quotes(now.partition);
  }
  // An older form neither kept siblings away nor noted the extras that the site granted.
  const bool is_pinned = attempt.has_current_form;
  if (is_pinned && !now.siblings.empty())
    return "it may run on the clusters " + in_quotes(now.siblings);
  // Not even the site's own plugin can make these pay, or count against a limit.
  if (!now.gpu_shares.empty())
    return fmt::format("it asks for {}, which is not sold", in_quotes(now.gpu_shares));
  if (is_pinned && !now.extras.empty() && now.extras != granted.extras)
    return fmt::format("it asks for {}, which is not sold", in_quotes(now.extras));
  // A running job whose limit was raised is left to reach the walltime that it signed for.
  if (row.state == SlurmState::pending && over(&Demand::minutes, *spec.resources.minutes)) {
    return fmt::format("its time limit became {} minutes", now.minutes);
  }
  if (over(&Demand::gpus, gpu_count(job.row().need.largest)))
    return fmt::format("it asks for {} GPUs", now.gpus);
  if (over(&Demand::nodes, job.row().need.largest.nodes))
    return fmt::format("it asks for {} nodes", now.nodes);
  if (over(&Demand::cpus, job.row().need.largest.cpus))
    return fmt::format("it asks for {} CPUs", now.cpus);
  // For such a job Slurm's figure is a guess, and it cannot ask for more.
  const bool has_all_memory = spec.resources.memory && spec.resources.memory->mib == 0;
  if (!has_all_memory && over(&Demand::memory_mib, job.row().need.largest.memory_mib)) {
    return fmt::format("it asks for {} MiB", now.memory_mib);
  }
  return {};
}

// Changes that leave its size as it is.
std::string upgrade(const Job& job, const Attempt& attempt, const SlurmJob& row,
                    Timestamp controller_started) {
  const Demand& now = row.demand;
  const Demand granted = attempt.granted.value_or(Demand{.nice = attempt.nice});
  // A restored journal may lack the latest widening, and only its market can tell that it is one.
  const bool is_current = job.seen.is_journal_current && !job.row().history_lost;
  std::int64_t widest = is_current ? job.progress().peak_width : signed_width(job);
  if (job.seen.width_seen_under == controller_started && &attempt == &job.attempts().back())
    widest = job.seen.peak_since_seen;
  if (width_shown(job, row) > std::max(widest, granted.throttle))
    return "its array's throttle was raised";
  const auto asked = spelled_out(job.request().spec.resources).value().gpus;
  if (asked && !asked->type.empty() && now.gpus > 0 && now.gpu_type != asked->type &&
      (!attempt.granted || now.gpu_type != granted.gpu_type)) {
    return "it asks for another type of GPU";
  }
  if (attempt.qos && now.qos != granted.qos && lower_case(now.qos) != lower_case(*attempt.qos) &&
      !now.qos.empty()) {
    return "its QOS became " + in_quotes(now.qos);
  }
  return now.nice < std::min(attempt.nice, granted.nice) ? "its nice value was lowered" : "";
}

}  // namespace

std::optional<std::int64_t> width_shown(const Job& job, const SlurmJob& row) {
  const std::int64_t throttle = row.demand.throttle;
  if (!job.request().spec.array || row.state != SlurmState::pending) return std::nullopt;
  if (throttle > 0) return std::min(throttle, std::ssize(job.tasks()));
  return row.tasks.size() > 1 ? std::optional{std::ssize(job.tasks())} : std::nullopt;
}

std::string change_beyond_request(const Job& job, const Attempt& attempt, const SlurmJob& row,
                                  Timestamp controller_started) {
  const std::string grown = growth(job, attempt, row);
  return grown.empty() ? upgrade(job, attempt, row, controller_started) : grown;
}

}  // namespace spillway

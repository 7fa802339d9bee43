#include "cli/jobs/use.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/framework/output.hpp"
#include "cli/framework/wording.hpp"
#include "core/pricing/sizing.hpp"
#include "core/request/quote.hpp"

namespace spillway::cli {
namespace {

constexpr std::int64_t headroom_percent = 125;
constexpr std::int64_t memory_step_mib = 128;
constexpr std::int64_t figure_max = std::int64_t{1} << 40;  // They are a site's word.
constexpr Seconds telling_run{5};                           // Slurm counts whole seconds.

struct Peaks {
  std::optional<std::int64_t> centicpus;  // On average over a run.
  std::optional<std::int64_t> memory_mib;
  std::optional<std::int64_t> gpu_percent;
  Allocation given;
  std::int64_t seconds = 0;  // Of all runs.
  bool is_cpu_sure = true;
  bool is_memory_sure = true;
  bool is_rough = false;
};

std::int64_t sane(std::int64_t figure) { return std::clamp<std::int64_t>(figure, 0, figure_max); }

Peaks peaks_of(std::span<const Status> tasks) {
  Peaks peaks;
  for (const Status& task : tasks) {
    if (!task.allocation || !task.started_at || !task.ended_at) continue;
    const std::int64_t seconds = sane((*task.ended_at - *task.started_at).count());
    const Used& used = task.used;
    if (task.allocation->cpus >= peaks.given.cpus) peaks.given = *task.allocation;
    peaks.seconds = sane(peaks.seconds + seconds);
    if (used.cpu_seconds) {
      peaks.centicpus =
          std::max(peaks.centicpus.value_or(0),
                   100 * sane(*used.cpu_seconds) / std::max<std::int64_t>(seconds, 1));
    }
    peaks.memory_mib = std::max(peaks.memory_mib, used.peak_memory_mib);
    peaks.gpu_percent = std::max(peaks.gpu_percent, used.gpu_percent);
    // A task that broke off might have needed more.
    const bool is_whole = task.state == JobState::completed;
    peaks.is_cpu_sure &= is_whole && used.cpu_seconds && seconds >= telling_run.count();
    peaks.is_memory_sure &= is_whole && used.peak_memory_mib && !used.is_rough;
    peaks.is_rough |= used.is_rough;
  }
  return peaks;
}

std::int64_t with_headroom(std::int64_t need) {
  return divide_up(sane(need) * headroom_percent, 100);
}

}  // namespace

Use use_of(std::span<const Status> tasks) {
  const Peaks peaks = peaks_of(tasks);
  const char* whose = tasks.size() > 1 ? ", in the task that used most" : "";
  Use use;
  if (const auto cpus = peaks.centicpus) {
    use.cpu = fmt::format("{}.{:02} of {} CPU(s) on average{}", *cpus / 100, *cpus % 100,
                          peaks.given.cpus, whose);
  }
  if (peaks.memory_mib) {
    const std::int64_t nodes = std::max<std::int64_t>(peaks.given.nodes, 1);
    use.memory =
        fmt::format("{} of {}{} at the peak{}{}", size_of(*peaks.memory_mib),
                    size_of(peaks.given.memory_mib / nodes), nodes > 1 ? " a node" : "", whose,
                    peaks.is_rough ? "; Slurm can miss the peak of a short run" : "");
  }
  if (peaks.gpu_percent)
    use.gpu = fmt::format("{}% at the peak, with {} GPU(s){}", *peaks.gpu_percent,
                          gpu_count(peaks.given), whose);
  return use;
}

std::string saving_of(const ledger::Job& job, std::span<const Status> tasks,
                      const Offering& offering) {
  const Peaks peaks = peaks_of(tasks);
  if (!job.prices || peaks.seconds == 0 || peaks.given.cpus < 1 || !job.resources.memory) return {};
  const std::int64_t node_mib =
      peaks.given.memory_mib / std::max<std::int64_t>(peaks.given.nodes, 1);
  JobSpec less{.partition = job.partition, .script = {"#!"}, .resources = job.resources};
  const auto asked = quote(less, offering);
  std::vector<std::string> options;
  if (const auto each = job.resources.cpus_per_task; each && peaks.is_cpu_sure) {
    const std::int64_t processes = std::max<std::int64_t>(peaks.given.cpus / *each, 1);
    const std::int64_t enough = divide_up(with_headroom(*peaks.centicpus), 100 * processes);
    if (std::max<std::int64_t>(enough, 1) < *each) {
      less.resources.cpus_per_task = std::max<std::int64_t>(enough, 1);
      options.push_back(fmt::format("--cpus-per-task={}", *less.resources.cpus_per_task));
    }
  }
  std::int64_t mib = node_mib;
  if (peaks.is_memory_sure)
    mib = std::min(mib, (with_headroom(*peaks.memory_mib) / memory_step_mib + 1) * memory_step_mib);
  // Memory that was asked for by the CPU must not shrink with the CPUs.
  if (mib < node_mib || (!options.empty() && job.resources.memory->per == Per::cpu)) {
    less.resources.memory = Memory{mib, Per::node};
    options.push_back("--mem=" + size_of(mib));
  }
  const auto smaller = quote(std::move(less), offering);
  if (!asked || !smaller || options.empty()) return {};
  const auto cost = [&](const Allocation& size) {
    return cost_of(held_for(size, peaks.seconds), *job.prices);
  };
  const Money paid = cost(peaks.given);
  const Money cheaper = cost(smaller->largest);
  if (cheaper >= cost(asked->largest) || cheaper.micros >= paid.micros - paid.micros / 10)
    return {};
  return fmt::format("{} would have cost about {} less", fmt::join(options, " "),
                     with_currency(paid - cheaper, job.currency));
}

}  // namespace spillway::cli

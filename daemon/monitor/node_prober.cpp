#include "daemon/monitor/node_prober.hpp"

#include <algorithm>

#include "daemon/job/presence.hpp"

namespace spillway {
namespace {

constexpr Millis probe_interval{1000};
constexpr std::size_t probes_max = 256;

}  // namespace

void NodeProber::act() {
  if (probing_ || !slurm_.answers() || clock_.ticks() < probe_at_) return;
  probe_at_ = clock_.ticks() + probe_interval;
  std::vector<ProbedRun> probed;
  for (const Job* job : jobs_.active()) {
    for (const auto& [index, task] : job->tasks()) {
      for (const Run& run : task.runs()) {
        if (job->seen.in_view && !task.outcome() && needs_probe(run, *slurm_.controller)) {
          probed.push_back({job->row().digest, index, run.id(), run.start(), run.seconds(),
                            run.host(), run.seen.node_silences});
        }
      }
    }
  }
  if (probed.empty()) return;
  // Runs that were asked in vain must not keep the others waiting.
  std::ranges::stable_sort(probed, {}, &ProbedRun::silences);
  probed.resize(std::min(probed.size(), probes_max));
  std::vector<Probe> probes;
  probes.reserve(probed.size());
  for (const ProbedRun& each : probed) probes.push_back({each.id, each.host});

  probing_ = true;
  scheduler_.probe(std::move(probes), [this, probed, asked = *slurm_.controller](
                                          Result<std::vector<Presence>> answers) {
    probing_ = false;
    for (std::size_t each = 0; each < probed.size(); ++each) {
      const bool answered = answers && each < answers->size();
      take(probed[each], answered ? (*answers)[each] : Presence::unknown, asked);
    }
  });
}

void NodeProber::take(const ProbedRun& probed, Presence presence, const Controller& asked_under) {
  Job* job = jobs_.touch(probed.digest);
  if (!job) return;
  const auto view_age = std::chrono::ceil<Seconds>(clock_.ticks() - slurm_.viewed_at).count();
  for (Run& run : job->task(probed.task).runs()) {
    if (run.id() != probed.id || run.start() != probed.start || !run.is_live()) continue;
    learn_from_node(run, {presence, probed.seconds, slurm_.next_view, view_age}, asked_under,
                    site_.config.metering.lost_after);
  }
}

}  // namespace spillway

#include "tests/sim/story.hpp"

#include <fmt/core.h>

namespace spillway::sim {
namespace {

std::string story_of(const World& world, const RunTruth& run) {
  const auto second = [&](Timestamp time) { return (time - world.epoch).count(); };
  std::string text = fmt::format(
      "Slurm job {} restart {}: allocated at {}, {} at {}", std::to_underlying(run.id), run.restart,
      second(run.start), run.prolog_fails ? "prolog fails" : "launch due", second(run.launch_at));
  if (run.wrapper_at) {
    text += fmt::format(", {} at {}", run.script_started ? "script started" : "wrapper gave up",
                        second(*run.wrapper_at));
  }
  if (run.script_finished) text += ", script finished";
  if (run.crashed_at) text += fmt::format(", controller crashed at {}", second(*run.crashed_at));
  for (const RecordEnd& end : run.ends)
    text += fmt::format(", {} by {} at {}", name_of(end.state), name_of(end.by), second(end.at));
  text += fmt::format("; {} s, shown as {} s", run.seconds, run.seconds_shown);
  if (!run.showings.empty()) {
    text += fmt::format(", in views from {} to {}", second(run.showings.front().at),
                        second(run.showings.back().at));
  }
  if (run.is_accounted) text += ", in accounting";
  if (run.shared_its_id) text += ", shared its id";
  return text;
}

}  // namespace

std::string story_of(const World& world) {
  const SlurmSetup& slurm = world.slurm;
  return fmt::format(
      "Slurm has {}accounting, {} prolog and {} nodes, and purges after {} s; three looks take {} "
      "s",
      slurm.has_accounting ? "" : "no ", name_of(slurm.prolog),
      slurm.nodes_answer ? "answering" : "silent", slurm.min_job_age.count(), slurm.lag().count());
}

std::string story_of(const World& world, const JobTruth& job) {
  std::string text =
      fmt::format("job {}: its script ({}) takes {} ms of {} s, and exits with {}\n", job.id,
                  name_of(job.script), job.duration.count(), job.walltime(), job.exit_code);
  for (const auto& [index, task] : job.tasks) {
    for (const RunTruth& run : task.runs)
      text += fmt::format("  task {}, {}\n", index, story_of(world, run));
  }
  return text;
}

}  // namespace spillway::sim

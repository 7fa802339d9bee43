// What running jobs use. libslurm hands out a step's figures only in a form that its headers keep
// opaque, so Slurm's own sstat reads them.
#include <fmt/format.h>

#include "adapters/loop/loop.hpp"
#include "adapters/process/program.hpp"
#include "adapters/slurm/strings.hpp"
#include "adapters/slurm/worker/session.hpp"

namespace spillway::slurm {
namespace {

constexpr Seconds sstat_limit{40};
constexpr Seconds gpu_command_limit{10};
constexpr Seconds time_for_measuring{100};  // What is left over stays unknown.

Use ask_command(std::vector<std::string> command, SlurmJobId id) {
  const std::string name = command.front();
  command.push_back(std::to_string(std::to_underlying(id)));
  const auto printed = run_program(std::move(command), tool_environment(), gpu_command_limit);
  if (!printed) return {.problem = to_string(printed.error())};
  if (!printed->passed)
    return {.problem = fmt::format("{} failed: {}", name, one_line(printed->errors))};
  const auto percent = busiest_gpu(printed->output);
  return {.gpu_percent = percent,
          .problem = percent ? "" : name + " must print one percentage a line"};
}

}  // namespace

Result<std::vector<Use>> measure(const UseQuery& query,
                                 const std::vector<std::string>& gpu_command) {
  const Ticks deadline = SystemClock{}.ticks() + time_for_measuring;
  std::string ids;
  for (const UseQuery::Run& run : query.runs)
    ids += fmt::format("{}{}", ids.empty() ? "" : ",", std::to_underlying(run.id));
  const auto printed =
      run_program({std::string{SPILLWAY_SLURM_BIN} + "/sstat", "--allsteps", "--noheader",
                   "--parsable2", "--format=JobID,TRESUsageInTot", "--jobs=" + ids},
                  tool_environment(), sstat_limit);
  if (!printed) return fail(printed.error());
  // One that was cut off may have left out a busy step.
  auto by_job = printed->passed ? parse_step_use(printed->output) : std::map<SlurmJobId, Use>{};

  std::vector<Use> uses;
  for (const UseQuery::Run& run : query.runs) {
    Use& use = uses.emplace_back(std::move(by_job[run.id]));
    if (run.has_gpus && !use.gpu_percent) {
      if (gpu_command.empty())
        use.problem = "Slurm records no use of GPUs; name a gpu_command under [idle]";
      if (!gpu_command.empty() && SystemClock{}.ticks() < deadline) {
        Use asked = ask_command(gpu_command, run.id);
        use.gpu_percent = asked.gpu_percent;
        use.problem = std::move(asked.problem);
      }
    } else if (!use.cpu_millis) {
      use.problem =
          fmt::format("sstat shows no CPU time ({}); it needs munge and a JobAcctGatherType",
                      one_line(printed->errors));
    }
  }
  return uses;
}

}  // namespace spillway::slurm

// spillway top
#include <fmt/core.h>
#include <unistd.h>

#include <thread>

#include "cli/framework/wording.hpp"
#include "cli/inside/commands.hpp"
#include "cli/inside/job_link.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

constexpr Seconds interval{2};

struct Sample {
  std::string id;
  std::optional<std::int64_t> cpu_percent;  // Of one CPU.
  std::int64_t cpus = 0;
  std::optional<std::int64_t> memory_mib;
  std::int64_t allowed_memory_mib = 0;
  std::optional<std::int64_t> gpu_percent;
  std::int64_t gpus = 0;
};

void describe(Json& json, Sample& sample) {
  json.field("id", sample.id);
  json.field("cpu_percent", sample.cpu_percent);
  json.field("cpus", sample.cpus);
  json.field("memory_mib", sample.memory_mib);
  json.field("allowed_memory_mib", sample.allowed_memory_mib);
  json.field("gpu_percent", sample.gpu_percent);
  json.field("gpus", sample.gpus);
}

// A step that has begun since counts from nothing, and one that has ended not at all.
std::optional<std::int64_t> cpu_percent_of(const TaskUse& now, const JobAnswer& before,
                                           Millis span) {
  constexpr std::int64_t millis_max = std::int64_t{1} << 48;  // They are a site's word.
  const auto earlier = std::ranges::find(before.uses, now.task, &TaskUse::task);
  if (!now.use.cpu_millis || earlier == before.uses.end() || !earlier->use.cpu_millis ||
      span <= Millis{})
    return std::nullopt;
  std::int64_t used = 0;
  for (const auto& [step, millis] : *now.use.cpu_millis) {
    const auto& steps = *earlier->use.cpu_millis;
    const std::int64_t was =
        std::clamp<std::int64_t>(steps.contains(step) ? steps.at(step) : 0, 0, millis_max);
    used = std::min(used + std::clamp(millis, was, millis_max) - was, millis_max);
  }
  return 100 * used / span.count();
}

std::vector<Sample> samples_of(const ledger::Job& job, const JobAnswer& before,
                               const JobAnswer& now) {
  std::vector<Sample> samples;
  samples.reserve(now.uses.size());
  for (const TaskUse& each : now.uses) {
    samples.push_back({job.array ? fmt::format("{}_{}", job.id, each.task) : job.id,
                       cpu_percent_of(each, before, now.measured_at - before.measured_at),
                       each.allocation.cpus, each.use.memory_mib, each.allocation.memory_mib,
                       each.use.gpu_percent, gpu_count(each.allocation)});
  }
  return samples;
}

std::string table_of(const std::vector<Sample>& samples) {
  Table table{{"JOB", ">CPU", ">OF", ">MEMORY", ">OF", ">GPU", ">OF"}};
  const auto percent = [](std::optional<std::int64_t> share) {
    return share ? fmt::format("{}%", *share) : "-";
  };
  for (const Sample& each : samples) {
    table.add({each.id, percent(each.cpu_percent), fmt::format("{} CPU(s)", each.cpus),
               each.memory_mib ? size_of(*each.memory_mib) : "-", size_of(each.allowed_memory_mib),
               percent(each.gpu_percent), fmt::format("{} GPU(s)", each.gpus)});
  }
  return table.text();
}

int top(const Arguments& arguments) {
  const auto count = arguments.has("--count") ? parse_integer(arguments.get("--count"))
                                              : std::numeric_limits<std::int64_t>::max();
  if (count < 1) throw Failure{Reason::invalid, "--count takes a number from 1 up"};
  JobLink link{arguments, must(parse_job_name(arguments.get("ID")))};
  JobAnswer before = link.call({.action = JobAction::measure});
  bool has_measured = false;
  for (std::int64_t shown = 0, lines = 0; shown < *count; ++shown) {
    std::this_thread::sleep_for(interval);
    JobAnswer now;
    try {
      now = link.call({.action = JobAction::measure});
    } catch (const Failure&) {
      const auto end = link.end_within(Seconds{4});
      if (!end) throw;
      say(fmt::format("job {} has ended: {}", to_string(link.name()), end->reason));
      return 0;
    }
    const auto samples = samples_of(link.job(), std::exchange(before, now), now);
    has_measured |= std::ranges::any_of(
        samples, [](const Sample& each) { return each.memory_mib || each.gpu_percent; });
    if (!has_measured && shown + 1 >= std::min<std::int64_t>(*count, 3)) {
      throw Failure{
          Reason::not_offered,
          fmt::format("the Slurm of site '{}' does not measure its jobs", link.job().site),
          fmt::format("try `spillway exec {} -- top`", to_string(link.name()))};
    }
    const std::string text = arguments.has("--json") ? to_json(samples) + "\n" : table_of(samples);
    const bool redraws = lines > 0 && !arguments.has("--json") && isatty(STDOUT_FILENO) == 1;
    print((redraws ? fmt::format("\33[{}A\33[J", lines) : "") + text);
    flush();
    lines = std::ranges::count(text, '\n');
  }
  return 0;
}

}  // namespace

Command top_command() {
  return {.name = "top",
          .summary = "Show a running job's use of CPUs, memory and GPUs as it goes",
          .parameters = with_connection({{word, "ID", "A running job, or 12_7 for a task"},
                                         {option, "--count", "Stop after so many looks", "N", 'n'},
                                         {flag, "--json", "Print a line of JSON for each look"}}),
          .example = "spillway top 12",
          .run = top,
          .details =
              "It looks every two seconds, until the job ends. 100% is one busy CPU. The "
              "job's site must be interactive."};
}

}  // namespace spillway::cli

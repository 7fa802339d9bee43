#include "cli/slurm_commands/scontrol_update.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/slurm_commands/queue.hpp"
#include "cli/submit/update.hpp"
#include "core/base/text.hpp"

namespace spillway::cli::slurm_commands {
namespace {

struct UpdatedField {
  std::string_view key;
  std::size_t least;  // Of its letters.
  std::string_view option;
};

constexpr auto updated_fields =
    std::to_array<UpdatedField>({{"arraytaskthrottle", 10, "--throttle"},
                                 {"cpuspertask", 9, "--cpus-per-task"},
                                 {"features", 1, "--constraint"},
                                 {"gres", 2, "--gres"},
                                 {"jobname", 4, "--job-name"},
                                 {"mincpusnode", 4, "--mincpus"},
                                 {"minmemorycpu", 10, "--mem-per-cpu"},
                                 {"minmemorynode", 10, "--mem"},
                                 {"name", 2, "--job-name"},
                                 {"numcpus", 6, "--ntasks"},
                                 {"numnodes", 4, "--nodes"},
                                 {"numtasks", 4, "--ntasks"},
                                 {"partition", 2, "--partition"},
                                 {"qos", 2, "--qos"},
                                 {"reqnodes", 8, "--nodes"},
                                 {"reqprocs", 4, "--ntasks"},
                                 {"taskspernode", 2, "--ntasks-per-node"},
                                 {"threadspercore", 4, "--threads-per-core"},
                                 {"timelimit", 5, "--time"}});

// Slurm spreads a job's CPUs over tasks of the size that it has.
std::string tasks_for_cpus(std::string_view cpus, const Selection& job, const Words& options) {
  const auto entries = Queue{}.named({job});
  std::int64_t each =
      entries.empty() ? 1 : entries.front().job->resources.cpus_per_task.value_or(1);
  for (const std::string& option : options) {
    if (option.starts_with("--cpus-per-task="))
      each = parse_integer(option.substr(option.find('=') + 1)).value_or(1);
  }
  const auto count = parse_integer(cpus);
  if (count && each > 0 && *count % each == 0) return std::to_string(*count / each);
  throw Failure{
      Reason::invalid,
      fmt::format("NumCPUs={} is no multiple of the {} CPU(s) of a task", printable(cpus), each),
      "give NumTasks and CPUsPerTask"};
}

}  // namespace

int update_jobs(const Words& words) {
  std::vector<Selection> jobs;
  Words options;
  std::string cpus;
  for (auto at = words.begin(); at != words.end(); ++at) {
    const std::size_t equals = at->find('=');
    std::string key = lower_case(at->substr(0, equals));
    std::string value = equals == std::string::npos ? "" : at->substr(equals + 1);
    if (key.ends_with('+') || key.ends_with('-')) {  // "TimeLimit+=30"
      value.insert(0, 1, key.back());
      key.pop_back();
    }
    if (key == "job" || key == "jobid") {
      jobs = selections_in({equals == std::string::npos && at + 1 != words.end() ? *++at : value});
      continue;
    }
    const auto* const field = std::ranges::find_if(updated_fields, [&](const UpdatedField& each) {
      return key.size() >= each.least && each.key.starts_with(key);
    });
    if (field == updated_fields.end() || equals == std::string::npos) {
      throw Failure{Reason::not_offered,
                    fmt::format("Update of this parameter is not supported: {}", printable(*at)),
                    "a job's resources, time, partition, QOS, name and throttle can change"};
    }
    if (field->key == "numcpus") {
      cpus = value;
    } else {
      options.push_back(fmt::format("{}={}", field->option, value));
    }
  }
  if (jobs.empty()) throw Failure{Reason::invalid, "no job is named", "give JobId=ID"};
  for (const Selection& job : jobs) {
    Words own = options;
    if (!cpus.empty()) own.push_back("--ntasks=" + tasks_for_cpus(cpus, job, options));
    change_job({job.id, job.tasks.empty() ? std::nullopt : std::optional{job.tasks.front()}},
               read_change(own));
  }
  return 0;
}

}  // namespace spillway::cli::slurm_commands

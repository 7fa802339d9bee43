#include <fmt/core.h>

#include "cli/jobs/wait.hpp"
#include "cli/slurm_commands/inheritance.hpp"
#include "cli/slurm_commands/queue.hpp"
#include "cli/submit/post.hpp"

namespace spillway::cli::slurm_commands {
namespace {

constexpr int exit_bad_option = 255;

sbatch::CommandLine command_line_of(const Words& words) try {
  return read_command_line(words);
} catch (const Failure& failure) {
  say(to_string(failure.error));
  throw Finished{exit_bad_option};
}

// The highest exit code of its tasks. One that a signal or Slurm ended counts as 1.
int exit_status_after(ledger::Client& client, const Arguments& options, const std::string& id) {
  await_job(client, {id}, false);
  std::int64_t highest = 0;
  for (const QueueEntry& entry : Queue{options}.named({{id}})) {
    if (entry.status.state != JobState::completed)
      highest = std::max({highest, entry.exit_code().code, std::int64_t{1}});
  }
  return static_cast<int>(highest);
}

}  // namespace

int sbatch(const Words& words) {
  const sbatch::CommandLine line = command_line_of(words);
  if (line.help || line.version) {
    print(line.help ? "Spillway's sbatch, for jobs on the market. It takes what `spillway submit "
                      "--help` shows.\n"
                    : slurm_version());
    return 0;
  }
  JobDraft draft = read_inheriting_draft(line);
  if (ends_in_dry_run(draft)) return 0;
  auto client = connect(draft.options);
  const ledger::Job job = post(draft, client);
  if (!draft.job.quiet)
    announce(job, fmt::format("{}{}\n", draft.job.parsable ? "" : "Submitted batch job ", job.id));
  return draft.job.wait ? exit_status_after(client, draft.options, job.id) : 0;
}

}  // namespace spillway::cli::slurm_commands

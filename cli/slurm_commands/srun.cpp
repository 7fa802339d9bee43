// srun outside a job: a batch job whose script is the real srun.
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <thread>

#include "adapters/sbatch/options.hpp"
#include "cli/framework/retry.hpp"
#include "cli/jobs/logs.hpp"
#include "cli/jobs/wait.hpp"
#include "cli/slurm_commands/flags.hpp"
#include "cli/slurm_commands/inheritance.hpp"
#include "cli/submit/post.hpp"

namespace spillway::cli::slurm_commands {
namespace {

using enum Takes;

constexpr int exit_bad_option = 255;
constexpr int signal_base = 128;

// These shape the step, and go to the real srun. The rest ask for the allocation, as sbatch's do.
constexpr auto step_flags = std::to_array<Flag>({{"cpu-bind", 0, value},
                                                 {"error", 'e', value},
                                                 {"exact"},
                                                 {"input", 'i', value},
                                                 {"kill-on-bad-exit", 'K', attached_value},
                                                 {"label", 'l'},
                                                 {"mem-bind", 0, value},
                                                 {"mpi", 0, value},
                                                 {"multi-prog"},
                                                 {"open-mode", 0, value},
                                                 {"output", 'o', value},
                                                 {"overlap"},
                                                 {"unbuffered", 'u'},
                                                 {"wait", 'W', value},
                                                 {"whole"}});
constexpr auto refused_flags = std::to_array<Flag>(
    {{"pty", 0, attached_value}, {"x11", 0, attached_value}, {"jobid", 0, value}});
constexpr auto not_for_srun =
    words("array", "wrap", "parsable", "json", "workflow", "budget", "image", "entrypoint",
          "workdir", "pull-secret", "workload", "help", "usage", "version");

Arguments read_options(const Words& words) {
  std::vector<Flag> flags{step_flags.begin(), step_flags.end()};
  flags.insert(flags.end(), refused_flags.begin(), refused_flags.end());
  std::deque<std::string> names;
  const auto add = [&](std::string_view name, char letter, Takes takes) {
    if (std::ranges::count(not_for_srun, name) + std::ranges::count(flags, name, &Flag::name) > 0)
      return;
    flags.push_back({names.emplace_back(name).c_str(), letter, takes});
  };
  for (const sbatch::Option& option : sbatch::all_options())
    add(option.name, option.letter, static_cast<Takes>(option.takes));
  for (const Parameter& own : own_parameters())
    add(own.name.substr(2), 0, own.kind == Parameter::Kind::flag ? nothing : value);
  Arguments arguments = read_flags(words, {flags, true, exit_bad_option});
  for (const Flag& flag : refused_flags) {
    if (!arguments.has(flag.name)) continue;
    throw Failure{
        Reason::not_offered,
        fmt::format("--{} is not offered: a site exposes the job, not the node", flag.name),
        "run a command that needs no terminal, or put the commands in a script for sbatch"};
  }
  if (arguments.unparsed.empty()) throw Failure{Reason::invalid, "No command given to execute."};
  return arguments;
}

JobDraft draft_of(const Arguments& arguments) {
  const std::string& program = arguments.unparsed.front();
  Words job{"--wrap=exec srun \"$@\"", "--job-name=" + program.substr(program.rfind('/') + 1),
            "--output=srun.out", "--error=srun.err"};
  Words step;
  for (const auto& [name, values] : arguments.given) {
    const bool of_step = std::ranges::count(step_flags, name, &Flag::name) > 0;
    for (const std::string& each : values) {
      const std::string word = fmt::format("--{}{}{}", name, each.empty() ? "" : "=", each);
      if (!of_step) job.push_back(word);
      if (of_step || name == "cpus-per-task") step.push_back(word);  // Some srun do not inherit it.
    }
  }
  sbatch::CommandLine line = read_command_line(job);
  line.arguments = std::move(step);
  line.arguments.emplace_back("--");
  line.arguments.insert(line.arguments.end(), arguments.unparsed.begin(), arguments.unparsed.end());
  JobDraft draft = read_inheriting_draft(std::move(line));
  // Only the command runs in a head's folder, so that our two logs leave nothing there.
  if (JobSpec& spec = draft.job.spec; !spec.site_folder.empty()) {
    spec.arguments.insert(spec.arguments.begin(), "--chdir=" + std::exchange(spec.site_folder, {}));
  }
  return draft;
}

// From here on they wait for `cancel_on`, so none can come between the posting and its id.
sigset_t hold_back_endings() {
  sigset_t endings;
  sigemptyset(&endings);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (number != SIGHUP || action.sa_handler != SIG_IGN)
      sigaddset(&endings, number);  // As under nohup.
  }
  pthread_sigmask(SIG_BLOCK, &endings, nullptr);
  return endings;
}

void cancel(const Arguments& options, const std::string& id) {
  auto client = connect(options);
  const auto done = Retry::brief()([&] { return client.cancel(id); });
  say(done ? fmt::format("job {} is cancelled", id)
           : fmt::format("job {0} may run on: {1}; try `scancel {0}`", id, done.error().cause));
}

void cancel_on(sigset_t endings, const Arguments& options, const std::string& id) {
  std::thread{[=] {
    int number = 0;
    sigwait(&endings, &number);
    cancel(options, id);
    _exit(signal_base + number);
  }}.detach();
}

}  // namespace

int srun(const Words& words) {
  JobDraft draft = draft_of(read_options(words));
  if (int waiting = 0;
      isatty(STDIN_FILENO) == 0 && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0) {
    draft.job.notices.emplace_back(
        "standard input does not travel to the site; use --send and --input");
  }
  if (ends_in_dry_run(draft)) return 0;
  auto client = connect(draft.options);
  sigset_t endings{};
  const std::string id = post(draft, client, [&] { endings = hold_back_endings(); }).id;
  cancel_on(endings, draft.options, id);
  try {
    follow_logs(client, {id});
  } catch (const Failure&) {
    cancel(draft.options, id);
    throw;
  }
  return await_job(client, {id}, false);
}

}  // namespace spillway::cli::slurm_commands

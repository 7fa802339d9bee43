// srun outside a job. With --pty it runs the real srun in an allocation, and
// else as the script of a batch job.
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <deque>

#include "adapters/sbatch/options.hpp"
#include "cli/framework/paging.hpp"
#include "cli/inside/exec.hpp"
#include "cli/inside/terminal.hpp"
#include "cli/jobs/logs.hpp"
#include "cli/jobs/wait.hpp"
#include "cli/slurm_commands/allocation.hpp"
#include "cli/slurm_commands/flags.hpp"
#include "cli/slurm_commands/inheritance.hpp"
#include "cli/slurm_commands/input_feed.hpp"
#include "cli/submit/post.hpp"
#include "cli/submit/route.hpp"
#include "core/base/text.hpp"

namespace spillway::cli::slurm_commands {
namespace {

using enum Takes;

constexpr int exit_bad_option = 255;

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
                                                 {"pty", 0, attached_value},
                                                 {"unbuffered", 'u'},
                                                 {"wait", 'W', value},
                                                 {"whole"}});
constexpr auto own_flags =
    std::to_array<Flag>({{"x11", 0, attached_value}, {"jobid", 0, value}, {"linger", 0, value}});
constexpr auto not_for_srun =
    words("array", "wrap", "parsable", "json", "workflow", "budget", "image", "entrypoint",
          "workdir", "pull-secret", "workload", "help", "usage", "version");

Arguments read_options(const Words& words) {
  std::vector<Flag> flags{step_flags.begin(), step_flags.end()};
  flags.insert(flags.end(), own_flags.begin(), own_flags.end());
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
  if (arguments.has("x11")) {
    throw Failure{Reason::not_offered, "--x11 is not offered",
                  "`spillway forward` reaches a port of the job, as for VNC"};
  }
  if (arguments.unparsed.empty()) throw Failure{Reason::invalid, "No command given to execute."};
  return arguments;
}

std::string word_of(std::string_view name, std::string_view given) {
  return fmt::format("--{}{}{}", name, given.empty() ? "" : "=", given);
}

JobDraft draft_of(const Arguments& arguments) {
  const std::string& program = arguments.unparsed.front();
  Words job{"--wrap=exec srun \"$@\"", "--job-name=" + program.substr(program.rfind('/') + 1),
            "--output=srun.out", "--error=srun.err"};
  Words step;
  for (const auto& [name, values] : arguments.given) {
    if (name == "linger") continue;
    const bool of_step = std::ranges::count(step_flags, name, &Flag::name) > 0;
    for (const std::string& each : values) {
      const std::string word = word_of(name, each);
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

// bash has the job's own srun as a function, and must outlive a signal to the job's steps.
Execution execution_of(const std::string& script, Words words, const Arguments& arguments) {
  Execution execution{
      {"/bin/bash", "-c", "trap : USR1 USR2 ALRM TERM QUIT XCPU; " + script, "srun"}};
  execution.wants_terminal = arguments.has("pty") && is_on_terminal();
  if (arguments.has("pty") && !execution.wants_terminal) {
    const auto command = std::ranges::find(words, "--");
    words.erase(std::remove(words.begin(), command, "--pty"), command);
  }
  execution.words.insert(execution.words.end(), words.begin(), words.end());
  return execution;
}

// Those that --export names without a value are this machine's.
Words with_exports(const Arguments& arguments) {
  Words words{"/usr/bin/env"};
  const sbatch::Environment own = environment();
  const std::string list = arguments.get("export");
  for (const std::string_view name : split_at(list, ',')) {
    if (const auto found = own.find(std::string{name}); found != own.end())
      words.push_back(found->first + "=" + found->second);
  }
  return words;
}

int run_in_allocation(const std::string& id, const Arguments& arguments) {
  Words words;
  Arguments options;
  for (const auto& [name, values] : arguments.given) {
    const auto is_among = [&, &option = name](const std::vector<Parameter>& parameters) {
      return std::ranges::count(parameters, "--" + option, &Parameter::name) > 0;
    };
    if (is_among(with_connection({}))) {
      options.given["--" + name] = values;
    } else if (is_among(own_parameters())) {
      throw Failure{Reason::invalid,
                    fmt::format("--{} is for a new job, and this runs in job {}", name, id),
                    "give it to salloc"};
    } else if (name != "jobid") {
      for (const std::string& each : values) words.push_back(word_of(name, each));
    }
  }
  words.emplace_back("--");
  words.insert(words.end(), arguments.unparsed.begin(), arguments.unparsed.end());
  JobLink link{options, must(parse_job_name(id))};
  Execution execution = execution_of("srun \"$@\"", words, arguments);
  const Words exports = with_exports(arguments);
  execution.words.insert(execution.words.begin(), exports.begin(), exports.end());
  return run_in_job(link, execution);
}

// Input does not decide where the job goes.
bool goes_to_interactive_site(JobDraft& draft, ledger::Client& client) {
  const auto offers = all_offers(client);
  const auto is_interactive = [](const ledger::Offer& offer) { return offer.offering.interactive; };
  if (std::ranges::none_of(offers, is_interactive)) return false;
  const bool is_quiet = std::exchange(draft.job.quiet, true);
  const Route route =
      plan_route(draft, client, must(draft.retry([&] { return client.whoami(); })), offers);
  draft.job.quiet = is_quiet;
  return is_interactive(offer_of(offers, route.first().site));
}

void warn_of_lost_input(JobDraft& draft) {
  if (int waiting = 0;
      isatty(STDIN_FILENO) == 0 && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0) {
    draft.job.notices.emplace_back(
        "standard input travels only to an interactive site, and to no job that may run again; use "
        "--send and --input");
  }
}

}  // namespace

int srun(const Words& words) {
  const Arguments arguments = read_options(words);
  if (const std::string id = arguments.get("jobid", environment_variable(allocation_variable));
      !id.empty())
    return run_in_allocation(id, arguments);
  JobDraft draft = draft_of(arguments);
  if (arguments.has("linger")) draft.options.given["--linger"] = arguments.all("linger");
  const Words step = draft.job.spec.arguments;
  if (!arguments.has("pty") && draft.options.has("--dry-run") && ends_in_dry_run(draft)) return 0;
  auto client = connect(draft.options);
  const JobSpec& spec = draft.job.spec;
  if (arguments.has("pty")) {
    make_allocation(draft);
  } else if (!arguments.has("input") && !spec.requeue && !spec.runs && may_have_input() &&
             goes_to_interactive_site(draft, client)) {
    expect_input(draft);
  } else {
    warn_of_lost_input(draft);
  }
  if (ends_in_dry_run(draft)) return 0;
  sigset_t endings{};
  const std::string id = post(draft, client, [&] { endings = hold_back_endings(); }).id;
  cancel_on(endings, draft.options, id);
  try {
    if (arguments.has("pty")) {
      await_start(client, id, draft.job.quiet);
      JobLink link{draft.options, {id}};
      const std::string script =
          fmt::format("srun \"$@\"; status=$?; echo $status >{}; exit $status", status_file);
      return run_in_job(link, execution_of(script, step, arguments));
    }
    if (draft.is_interactive) feed_input(draft.options, id);
    follow_logs(client, {id});
  } catch (const Failure& failure) {
    // An allocation outlasts a break by itself, and only for a while.
    if (arguments.has("pty") && failure.error.reason == Reason::unavailable) throw;
    if (!is_final(client.job(id).value_or(ledger::Job{}).status.state)) cancel(draft.options, id);
    throw;
  }
  return await_job(client, {id}, false);
}

}  // namespace spillway::cli::slurm_commands

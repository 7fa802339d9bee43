// spillway signal
#include "cli/inside/signal.hpp"

#include <fmt/core.h>

#include <csignal>

#include "adapters/sbatch/values.hpp"
#include "cli/inside/commands.hpp"
#include "cli/inside/job_link.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

SignalReach reach_in(const Arguments& arguments) {
  if (arguments.has("--full")) return SignalReach::all;
  if (arguments.has("--batch"))
    return arguments.has("--steps") ? SignalReach::all : SignalReach::script;
  return arguments.has("--steps") ? SignalReach::steps : SignalReach::steps_or_script;
}

int send_signal(const Arguments& arguments) {
  const JobName name = must(parse_job_name(arguments.get("ID")));
  const std::int64_t signal = signal_named(arguments.get("SIGNAL"));
  if (signal == SIGKILL) {
    if (reach_in(arguments) == SignalReach::steps)
      throw Failure{Reason::invalid, "KILL cancels the whole job", "send TERM to its steps"};
    auto client = connect(arguments);
    name.task ? void(must(client.cancel_task(name.id, *name.task)))
              : void(must(client.cancel(name.id)));
    print(fmt::format("Job {} is being cancelled.\n", to_string(name)));
    return 0;
  }
  JobLink link{arguments, name};
  const JobAnswer answer = link.call({.signal = signal, .reach = reach_in(arguments)});
  const bool is_whole_array = link.job().array && !name.task;
  print(fmt::format(
      "Signal {} is sent to {}{}job {}.\n", signal,
      reach_in(arguments) == SignalReach::steps ? "any steps of " : "",
      is_whole_array ? fmt::format("{} running task(s) of ", answer.signalled.size()) : "",
      to_string(name)));
  return 0;
}

}  // namespace

std::int64_t signal_named(std::string_view text) {
  const auto signal = sbatch::parse_signal(
      fmt::format("sig{}", lower_case(text).starts_with("sig") ? text.substr(3) : text));
  if (signal && !text.contains('@')) return signal->number;
  throw Failure{Reason::invalid, in_quotes(text) + " is not a signal",
                "give a name such as USR1, or a number"};
}

Command signal_command() {
  return {.name = "signal",
          .summary = "Send a signal to a running job",
          .parameters = with_connection(
              {{word, "ID", "A job, or 12_7 for a task"},
               {word, "SIGNAL", "A name such as USR1, or a number"},
               {flag, "--batch", "To the script alone", "", 'b'},
               {flag, "--steps", "To what the script has started with srun, alone"},
               {flag, "--full", "To the script, all that it has started, and its steps", "", 'f'}}),
          .example = "spillway signal 12 USR1",
          .run = send_signal,
          .details =
              "As under Slurm the signal goes to the job's steps. If it has none, its script "
              "gets the signal instead. KILL cancels the job."};
}

}  // namespace spillway::cli

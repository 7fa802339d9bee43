// spillway exec
#include "cli/inside/exec.hpp"

#include "adapters/files/environment.hpp"
#include "cli/inside/commands.hpp"
#include "cli/inside/signal_pipe.hpp"
#include "cli/inside/stream.hpp"
#include "cli/inside/terminal.hpp"
#include "core/base/text.hpp"
#include "core/job/status.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

constexpr int exit_of_own_failure = 255;  // As ssh has it, so that it is seldom the program's.

std::string start_of(const Execution& execution) {
  Program program{.terminal_type = environment_variable("TERM")};
  for (const std::string& word : execution.words) program.words.push_back({word});
  if (execution.wants_terminal) program.window = own_window();
  std::string text = to_json(program);
  if (text.size() <= limits::frame_bytes) return text;
  throw Failure{Reason::too_large, "the command is too long", "pass it as input to a shell"};
}

int pass_streams(JobLink& link, const Execution& execution, Fd output, Fd errors,
                 std::optional<RawTerminal>& raw) {
  const std::string start = start_of(execution);
  std::optional<int> status;
  JobStream stream{link, JobAction::exec, execution.node, [&](const Frame& frame) {
                     if (frame.kind == FrameKind::exit)
                       status = static_cast<int>(parse_integer(frame.payload).value_or(1));
                   }};
  Tunnel& tunnel = stream.tunnel();
  const SignalPipe signals{SIGWINCH, SIGINT, SIGQUIT, SIGTERM, SIGHUP};
  if (execution.wants_terminal) raw.emplace();
  tunnel.send(FrameKind::start, main_channel, start);
  tunnel.attach(main_channel, standard_input(), std::move(output));
  tunnel.attach(error_channel, {}, std::move(errors));
  while (!status || tunnel.has_unwritten()) {
    if (status) {
      std::ignore = tunnel.turn(signals.fd());  // All has come, so it may close.
    } else if (const auto turned = stream.turn(signals.fd()); !turned && !status) {
      throw Failure{turned.error()};
    }
    while (const auto signal = signals.next()) {
      if (signal == SIGWINCH) {
        if (execution.wants_terminal)
          tunnel.send(FrameKind::resize, main_channel, to_json(own_window()));
      } else if (signal == SIGINT && !status) {
        tunnel.send(FrameKind::interrupt);
      } else {
        RawTerminal::restore();
        _exit(signal_base + *signal);  // Its output may be what it waits for.
      }
    }
  }
  return *status;
}

int exec(const Arguments& arguments) try {
  JobLink link{arguments, must(parse_job_name(arguments.get("ID")))};
  return run_in_job(link, {.words = arguments.unparsed,
                           .node = node_in(arguments),
                           .wants_terminal = is_on_terminal() && !arguments.has("--no-terminal")});
} catch (const Failure& failure) {
  complain(failure.error);
  return exit_of_own_failure;
}

}  // namespace

int run_in_job(JobLink& link, const Execution& execution) {
  std::optional<RawTerminal> raw;
  StandardOutput output{STDOUT_FILENO};
  StandardOutput errors{STDERR_FILENO};
  const int status = pass_streams(link, execution, output.take_socket(), errors.take_socket(), raw);
  must(output.finish());
  return status;
}

Command exec_command() {
  return {
      .name = "exec",
      .summary = "Run a command or a shell inside a running job",
      .parameters = with_connection(
          {{word, "ID", "A running job, or 12_7 for a task"},
           node_option(),
           {flag, "--no-terminal", "Give the command no terminal, though this has one", "", 'T'}}),
      .example = "spillway exec 12 -- nvidia-smi",
      .run = exec,
      .details =
          "spillway exec ID [--node N] [-- COMMAND...]\n\n"
          "The command has the job's folder, variables and container. The exit status is "
          "its own, or 255 if the stream fails. The job's site must be interactive.",
      .takes_program = true};
}

}  // namespace spillway::cli

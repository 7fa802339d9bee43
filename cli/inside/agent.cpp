// spillway inside: the job's end of a stream. A site's daemon starts it as a step on the job's
// first node, with its order as input. What it prints before it calls back reaches the tenant.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <iostream>
#include <thread>

#include "adapters/files/environment.hpp"
#include "adapters/tunnel/sockets.hpp"
#include "adapters/tunnel/tunnel.hpp"
#include "cli/framework/output.hpp"
#include "cli/framework/programs.hpp"
#include "cli/inside/commands.hpp"
#include "cli/inside/job_processes.hpp"
#include "cli/inside/listeners.hpp"
#include "cli/inside/signal_pipe.hpp"
#include "core/base/text.hpp"
#include "core/job/status.hpp"
#include "core/transfer/job_call.hpp"

namespace spillway::cli {
namespace {

constexpr Seconds start_patience{15};
constexpr Seconds call_patience{10};
constexpr int exit_not_found = 127;
constexpr std::string_view kept_prefix = "SPILLWAY_KEPT_";

// How a program gets to where the job's own processes are.
struct Place {
  Variables variables;
  std::string folder;
  std::vector<std::string> way_in;  // The words before it.
  std::string shell = "/bin/bash";
};

template <class Find>
auto await(const char* what, const Find& find) {
  const auto deadline = std::chrono::steady_clock::now() + start_patience;
  for (; std::chrono::steady_clock::now() < deadline; std::this_thread::sleep_for(Millis{50})) {
    if (auto found = find()) return std::move(*found);
  }
  throw Failure{Reason::unavailable, fmt::format("{} is not running on that node", what),
                "try again once it has started"};
}

Place place_in(const JobProcess& container) {
  const std::string pid = std::to_string(container.pid);
  Place place{container.variables,
              "/",
              {"/usr/bin/nsenter", "--target=" + pid, "--preserve-credentials", "--root", "--wd"}};
  for (const auto& [kind, option] : {std::pair{"user", "--user"},
                                     {"mnt", "--mount"},
                                     {"pid", "--pid"},
                                     {"uts", "--uts"},
                                     {"ipc", "--ipc"}}) {
    if (is_apart(container.pid, kind)) place.way_in.emplace_back(option);
  }
  if (!is_apart(container.pid, "user")) {
    throw Failure{Reason::not_offered,
                  "its container was set up by root, so its user cannot enter it",
                  "ask the site's operator for a runtime that uses user namespaces"};
  }
  place.way_in.emplace_back("--");
  if (access(fmt::format("/proc/{}/root/bin/bash", pid).c_str(), X_OK) != 0)
    place.shell = "/bin/sh";
  return place;
}

// The ends that the program gets, in the order of its standard streams.
using Streams = std::array<Fd, 3>;

pid_t start(std::vector<std::string> words, const Place& place, const Streams& streams,
            bool on_terminal) {
  std::vector<std::string> variables;
  for (const auto& [name, value] : place.variables)
    variables.push_back(fmt::format("{}={}", name, value));
  std::vector<char*> environment = argv_of(variables);
  const std::vector<char*> argv = argv_of(words);
  const pid_t pid = fork();
  if (pid < 0) throw Failure{Reason::unavailable, "cannot start a process: " + errno_text()};
  if (pid > 0) return pid;
  setsid();
  for (int number = 0; const Fd& each : streams) dup2(each.get(), number++);
  if (on_terminal) ioctl(STDIN_FILENO, TIOCSCTTY, 0);
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  umask(022);
  environ = environment.data();
  const bool is_there = chdir(place.folder.c_str()) == 0;
  if (is_there) execvp(argv.front(), argv.data());
  const int status = errno == ENOENT ? exit_not_found : exit_not_found - 1;
  say(fmt::format("cannot {} {}: {}", is_there ? "run" : "enter",
                  in_quotes(is_there ? words.front() : place.folder), errno_text()));
  _exit(status);
}

int status_of(int ended) {
  return WIFSIGNALED(ended) ? signal_base + WTERMSIG(ended) : WEXITSTATUS(ended);
}

class Agent {
 public:
  Agent(Fd wire, const StreamOrder& order, Place place)
      : action_(order.action),
        place_(std::move(place)),
        tunnel_(std::move(wire), order.keys, [this](const Frame& frame) { take(frame); }) {}

  // It lingers until the tenant closes, so that the job cannot end before all output has arrived.
  void serve() {
    std::optional<int> status;
    bool has_told = false;
    while (tunnel_.turn(children_.fd())) {
      int ended = 0;
      if (children_.next() && program_ > 0 && waitpid(program_, &ended, WNOHANG) == program_) {
        status = status_of(ended);
        program_ = -1;
        tunnel_.wind_down();
      }
      if (status && !tunnel_.has_sources() && !std::exchange(has_told, true))
        tunnel_.send(FrameKind::exit, main_channel, std::to_string(*status));
    }
    if (program_ > 0) kill(-program_, SIGHUP);
  }

 private:
  void take(const Frame& frame) try {
    if (action_ == JobAction::forward) {
      if (frame.kind == FrameKind::connect) connect(frame);
    } else if (frame.kind == FrameKind::start && program_ == 0) {
      run(must(from_json<Program>(frame.payload)));
    } else if (frame.kind == FrameKind::resize) {
      resize(must(from_json<Window>(frame.payload)));
    } else if (frame.kind == FrameKind::interrupt && program_ > 0) {
      kill(-program_, SIGINT);
    }
  } catch (const Failure& failure) {
    tunnel_.send(FrameKind::error, frame.channel, to_json(failure.error));
  }

  // The tenant's end may count a connection as closed a moment before this one does.
  void connect(const Frame& frame) {
    auto socket = tunnel_.channels() < 2 * limits::stream_channels
                      ? connect_to_own(parse_integer(frame.payload).value_or(0))
                      : fail(Reason::too_large, "too many connections are open");
    if (socket) return tunnel_.attach(frame.channel, std::move(*socket));
    tunnel_.send(FrameKind::refuse, frame.channel, socket.error().cause);
    tunnel_.send(FrameKind::end, frame.channel);
  }

  void resize(const Window& window) const {
    const winsize size{.ws_row = static_cast<unsigned short>(window.rows),
                       .ws_col = static_cast<unsigned short>(window.columns)};
    if (terminal_) ioctl(terminal_.get(), TIOCSWINSZ, &size);
  }

  Streams open_terminal(const Window& window) {
    terminal_ = Fd{posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)};
    const bool is_ready =
        terminal_ && grantpt(terminal_.get()) == 0 && unlockpt(terminal_.get()) == 0;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread.
    Fd line{is_ready ? open(ptsname(terminal_.get()), O_RDWR | O_NOCTTY | O_CLOEXEC) : -1};
    if (!line) {
      throw Failure{Reason::unavailable, "the job's node has no terminal to give: " + errno_text(),
                    "try --no-terminal"};
    }
    resize(window);
    tunnel_.attach(main_channel, duplicate(terminal_.get()));
    return {duplicate(line.get()), duplicate(line.get()), std::move(line)};
  }

  Streams open_pipes() {
    auto [input, to_input] = pipe_ends();
    auto [from_output, output] = pipe_ends();
    auto [from_errors, errors] = pipe_ends();
    tunnel_.attach(main_channel, std::move(from_output), std::move(to_input));
    tunnel_.attach(error_channel, std::move(from_errors), {});
    return {std::move(input), std::move(output), std::move(errors)};
  }

  void run(const Program& program) {
    std::vector<std::string> words = place_.way_in;
    for (const Bytes& word : program.words) words.push_back(word.data);
    if (program.words.empty()) words.push_back(place_.shell);
    if (program.window) place_.variables["TERM"] = program.terminal_type;
    place_.variables[stream_variable] = "1";
    program_ = start(std::move(words), place_,
                     program.window ? open_terminal(*program.window) : open_pipes(),
                     program.window.has_value());
  }

  JobAction action_;
  Place place_;
  SignalPipe children_{SIGCHLD};
  Tunnel tunnel_;
  Fd terminal_;
  pid_t program_ = 0;  // Below 0 once it has ended.
};

// On another node, the step that has led there has replaced Slurm's variables with its own.
Variables with_kept(Variables variables, std::int64_t node) {
  Variables restored;
  for (auto& [name, value] : variables) {
    if (name.starts_with("SLURM_")) continue;
    restored[name.substr(name.starts_with(kept_prefix) ? kept_prefix.size() : 0)] =
        std::move(value);
  }
  restored["SLURM_NODEID"] = std::to_string(node);
  return restored;
}

// The job's own srun takes the script's variables along.
int pass_on(StreamOrder order, const Script& script) {
  order.is_passed_on = true;
  auto [input, to_input] = pipe_ends();
  write_fully(to_input.get(), to_json(order) + "\n");
  to_input = {};
  Place place{script.variables, "/"};
  for (const auto& [name, value] : script.variables) {
    if (name.starts_with("SLURM_")) place.variables[std::string{kept_prefix} + name] = value;
  }
  place.variables[stream_variable] = script.has_containers ? "contained" : "1";
  const pid_t srun =
      start({"srun", fmt::format("--relative={}", order.node), "--nodes=1", "--ntasks=1",
             "--ntasks-per-node=1", "--overlap", "--whole", "--cpu-bind=none", "--mpi=none",
             "--export=ALL", "--quiet", fmt::format("--job-name={}", stream_step_name),
             own_program(), "inside"},
            place, {std::move(input), duplicate(STDOUT_FILENO), duplicate(STDERR_FILENO)}, false);
  int ended = 0;
  waitpid(srun, &ended, 0);
  return status_of(ended);
}

// The script of an allocation ends once nobody has held this lock for a while.
Fd keep_allocation(const Script& script) {
  const auto scratch = script.variables.find("SPILLWAY_SCRATCH");
  if (!script.variables.contains("SPILLWAY_ALLOCATION") || scratch == script.variables.end())
    return {};
  mkdir(scratch->second.c_str(), 0700);
  Fd lock{open((scratch->second + "/streams").c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600)};
  flock(lock.get(), LOCK_SH);
  return lock;
}

int inside(const Arguments&) {
  // A signal for the job's steps is not meant for this one, which Slurm can still end.
  for (const int number : {SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU})
    std::signal(number, SIG_IGN);
  std::string line;
  std::getline(std::cin, line);
  auto read = from_json<StreamOrder>(line, UnknownFields::refuse);
  if (!read) {
    throw Failure{Reason::invalid, "its node's spillway does not understand the site's daemon",
                  "ask the site's operator to install the same version on both"};
  }
  StreamOrder& order = *read;
  Script script;
  Fd lock;
  if (order.is_passed_on) {
    script = {process_numbered(getpid()).value(),
              environment_variable(stream_variable) == "contained"};
    script.variables = with_kept(std::move(script.variables), order.node);
  } else {
    order.address = environment_variable("SLURM_LAUNCH_NODE_IPADDR");
    script = await("its script",
                   [&] { return script_of(environment_variable("SLURM_JOB_ID"), order.folder); });
    lock = keep_allocation(script);
    if (order.node > 0) return pass_on(order, script);
  }
  const auto folder = script.variables.find("SPILLWAY_WORK_DIR");
  Place place{script.variables, folder == script.variables.end()
                                    ? fmt::format("/proc/{}/cwd", script.pid)
                                    : folder->second};
  if (script.has_containers && order.action == JobAction::exec)
    place = place_in(await("its container", [&] { return container_of(script.variables); }));

  auto wire = connect_to(order.address, order.port, call_patience);
  if (!wire || !write_fully(wire->get(), order.password)) {
    throw Failure{
        Reason::unavailable,
        "its node cannot call the daemon's machine: " + (wire ? errno_text() : wire.error().cause),
        "tell the site's operator"};
  }
  Agent{std::move(*wire), order, std::move(place)}.serve();
  return 0;
}

}  // namespace

Command inside_command() {
  return {.name = "inside",
          .summary = "Serve a stream on a job's node; only a site's daemon runs this",
          .example = "spillway inside",
          .run = inside};
}

}  // namespace spillway::cli

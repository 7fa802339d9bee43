// salloc: it runs a command here, whose srun goes into the allocation.
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "adapters/tunnel/sockets.hpp"
#include "cli/framework/programs.hpp"
#include "cli/inside/stream.hpp"
#include "cli/slurm_commands/allocation.hpp"
#include "cli/slurm_commands/inheritance.hpp"
#include "cli/submit/post.hpp"
#include "core/base/text.hpp"

namespace spillway::cli::slurm_commands {
namespace {

constexpr Seconds reconnect_pause{2};

// Keeps a stream open, through breaks, until `done` has input. That is the allocation's status.
class Holder {
 public:
  Holder(Arguments options, std::string id) : options_(std::move(options)), id_(std::move(id)) {}

  // Returns whether the allocation has been told to end, or has.
  bool hold(int done, const std::atomic<int>& status) {
    for (bool has_told = false;; std::this_thread::sleep_for(reconnect_pause)) {
      try {
        hold_once(done, status);
        return true;
      } catch (const Failure& failure) {
        const auto job = connect(options_).job(id_);
        if (job && is_final(job->status.state)) {
          say(fmt::format("Job allocation {} has been revoked: {}", id_, job->status.reason));
          return true;
        }
        if (status >= 0) return false;
        if (!std::exchange(has_told, true)) say(failure.error.cause + "; trying again");
      }
    }
  }

 private:
  void hold_once(int done, const std::atomic<int>& status) {
    JobLink link{options_, {id_}};
    bool has_ended = false;
    JobStream stream{link, JobAction::exec, 0,
                     [&](const Frame& frame) { has_ended |= frame.kind == FrameKind::exit; }};
    const Program program{
        {{"/bin/sh"},
         {"-c"},
         {fmt::format("trap '' USR1 USR2 ALRM TERM QUIT XCPU; read -r status && echo $status >{}",
                      status_file)}}};
    stream.tunnel().send(FrameKind::start, main_channel, to_json(program));
    bool has_sent = false;
    while (!has_ended) {
      if (!must(stream.turn(has_sent ? -1 : done))) continue;
      stream.tunnel().send(FrameKind::data, main_channel, fmt::format("{}\n", status.load()));
      has_sent = true;
    }
    if (status < 0)
      throw Failure{Reason::unavailable, "a signal has ended the allocation's stream"};
  }

  Arguments options_;
  std::string id_;
};

pid_t start(Words command, const ledger::Job& job) {
  sbatch::Environment variables = environment();
  const Allocation given = job.status.allocation.value_or(Allocation{});
  variables[allocation_variable] = variables["SLURM_JOB_ID"] = variables["SLURM_JOBID"] = job.id;
  variables["SLURM_JOB_NUM_NODES"] = variables["SLURM_NNODES"] = std::to_string(given.nodes);
  variables["SLURM_JOB_PARTITION"] = job.partition;
  variables["SLURM_JOB_NAME"] = job.name;
  if (job.resources.tasks) variables["SLURM_NTASKS"] = std::to_string(*job.resources.tasks);
  Words entries;
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));

  posix_spawnattr_t how{};
  posix_spawnattr_init(&how);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&how, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&how, &signals);
  posix_spawnattr_setflags(&how, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t pid = 0;
  errno = posix_spawnp(&pid, command.front().c_str(), nullptr, &how, argv_of(command).data(),
                       argv_of(entries).data());
  if (errno != 0)
    say(fmt::format("error: cannot run {}: {}", in_quotes(command.front()), errno_text()));
  posix_spawnattr_destroy(&how);
  return pid;
}

int status_of(pid_t command) {
  int ended = 0;
  if (command == 0 || waitpid(command, &ended, 0) != command) return 1;
  return WIFSIGNALED(ended) ? signal_base + WTERMSIG(ended) : WEXITSTATUS(ended);
}

}  // namespace

int salloc(const Words& words) {
  std::vector<Parameter> parameters = own_parameters();
  parameters.push_back(linger_option());
  sbatch::CommandLine line = read_command_line(words, parameters);
  if (line.help || line.version) {
    print(line.help ? "salloc [OPTIONS] [COMMAND...], for an allocation on the market. It takes "
                      "what `spillway submit --help` shows, and --linger=DURATION.\n"
                    : slurm_version());
    return 0;
  }
  Words command = std::exchange(line.arguments, {});
  if (line.file.empty()) line.file = environment_variable("SHELL");
  command.insert(command.begin(), line.file.empty() ? "/bin/sh" : line.file);
  line.file.clear();
  line.wrap = "true";
  JobDraft draft = read_inheriting_draft(line);
  if (draft.job.spec.name == "wrap") draft.job.spec.name = "interactive";
  make_allocation(draft);
  if (ends_in_dry_run(draft)) return 0;

  auto client = connect(draft.options);
  sigset_t endings{};
  const std::string id = post(draft, client, [&] { endings = hold_back_endings(); }).id;
  static std::atomic<pid_t> child = 0;
  static std::atomic<bool> is_cancelling = false;
  cancel_on(endings, draft.options, id, [](int signal) {
    if (child > 0 && is_one_of(signal, SIGINT, SIGQUIT)) return false;  // They are the command's.
    is_cancelling = true;
    if (child > 0) kill(child, SIGHUP);
    return true;
  });
  const ledger::Job job = await_start(client, id, draft.job.quiet);
  draft.tell({"Granted job allocation " + id});
  auto [done, finish] = pipe_ends();
  std::atomic<int> status = -1;
  bool has_ended = false;
  std::jthread holding{
      [&, fd = done.get()] { has_ended = Holder{draft.options, id}.hold(fd, status); }};
  child = start(std::move(command), job);
  const int ended = status_of(child);
  child = 0;
  while (is_cancelling) pause();  // That thread ends the process.
  status = ended;
  finish = {};
  draft.tell({"Relinquishing job allocation " + id});
  holding.join();
  if (!has_ended) cancel(draft.options, id);
  return status;
}

}  // namespace spillway::cli::slurm_commands

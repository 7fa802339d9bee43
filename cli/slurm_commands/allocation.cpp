#include "cli/slurm_commands/allocation.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "cli/inside/terminal.hpp"

namespace spillway::cli::slurm_commands {
namespace {

constexpr Seconds usual_linger{120};

// Each stream holds the lock.
constexpr std::string_view keeper = R"sh(#!/bin/sh
mkdir -p -m 700 "$SPILLWAY_SCRATCH"
alone=0
while [ $((alone / 2)) -lt "$SPILLWAY_ALLOCATION" ]; do
    sleep 0.5
    if flock -n "$SPILLWAY_SCRATCH/streams" true; then
        [ ! -s {0} ] || exit "$(cat {0})"
        alone=$((alone + 1))
    else
        alone=0
    fi
done
echo "spillway: the allocation ends, since nobody has been in it for $SPILLWAY_ALLOCATION s" >&2
exit 1
)sh";

}  // namespace

Parameter linger_option() {
  return {Parameter::Kind::option, "--linger",
          "How long an allocation outlasts a lost connection (2m)", "DURATION"};
}

void make_allocation(JobDraft& draft) {
  const Arguments& options = draft.options;
  const Seconds linger = options.has("--linger")
                             ? value_of("--linger", parse_duration(options.get("--linger")))
                             : usual_linger;
  if (linger < Seconds{5})
    throw Failure{Reason::invalid, "--linger leaves no time to connect", "give 5s or more"};
  JobSpec& spec = draft.job.spec;
  if (spec.array || !images_of(spec).empty() || spec.workflow)
    throw Failure{Reason::invalid, "an allocation is no array, container or workflow",
                  "use sbatch"};
  spec.script.data = fmt::format(keeper, status_file);
  spec.arguments.clear();
  spec.environment["SPILLWAY_ALLOCATION"] = std::to_string(linger.count());
  draft.is_interactive = true;
}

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

void cancel_on(sigset_t endings, const Arguments& options, const std::string& id,
               const std::function<bool(int)>& is_meant) {
  std::thread{[=] {
    int number = 0;
    while (sigwait(&endings, &number) != 0 || !is_meant(number)) {
    }
    RawTerminal::restore();
    cancel(options, id);
    _exit(signal_base + number);
  }}.detach();
}

}  // namespace spillway::cli::slurm_commands

#include "cli/slurm_commands/input_feed.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "adapters/tunnel/sockets.hpp"
#include "cli/inside/stream.hpp"

namespace spillway::cli::slurm_commands {
namespace {

constexpr std::size_t part_bytes = 4 * limits::mib;  // The job keeps one in its memory.
constexpr int part_pause_ms = 100;
constexpr Seconds retry_pause{2};
constexpr int quiet_failures = 2;

// An empty part ends the input.
constexpr std::string_view reader = R"sh(#!/bin/sh
parts=$SPILLWAY_SCRATCH/input
mkdir -p -m 700 "$SPILLWAY_SCRATCH" "$parts" && mkfifo "$parts/pipe" || exit
(
    trap '' HUP INT QUIT USR1 USR2 ALRM TERM XCPU
    number=0
    while kill -0 $$; do
        [ -e "$parts/$number" ] || { sleep 0.2; continue; }
        [ -s "$parts/$number" ] && cat "$parts/$number" || exit
        rm "$parts/$number"
        echo $((number += 1)) >"$parts/next"
    done
) >"$parts/pipe" 2>/dev/null &
exec srun "$@" <"$parts/pipe"
)sh";

// Its arguments are the part's number, its size, and whether it is the last.
constexpr std::string_view writer = R"sh(
mkdir -p -m 700 "$SPILLWAY_SCRATCH" "$SPILLWAY_SCRATCH/input" && cd "$SPILLWAY_SCRATCH/input" || exit
until [ "$(cat next || echo 0)" -ge "$1" ]; do sleep 0.05; done 2>/dev/null
head -c "$2" >new && [ "$(wc -c <new)" = "$2" ] && mv new "$1" || exit
[ "$3" = false ] || : >$(($1 + 1))
)sh";

struct Part {
  std::string bytes;
  bool is_last = false;
};

bool has_input_within(int milliseconds) {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, milliseconds) > 0;
}

Part next_part() {
  Part part;
  std::string room(limits::frame_bytes, '\0');
  while (!part.is_last && part.bytes.size() < part_bytes) {
    if (!has_input_within(part.bytes.empty() ? -1 : part_pause_ms) && !part.bytes.empty()) break;
    const ssize_t size = read(STDIN_FILENO, room.data(), room.size());
    if (size > 0) part.bytes.append(room, 0, static_cast<std::size_t>(size));
    part.is_last = size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
  }
  return part;
}

void send(const Arguments& options, const std::string& id, std::int64_t number, const Part& part) {
  JobLink link{options, {id}};
  std::optional<std::string> status;
  JobStream stream{link, JobAction::exec, 0, [&](const Frame& frame) {
                     if (frame.kind == FrameKind::exit) status = frame.payload;
                   }};
  const Program program{{{"/bin/sh"},
                         {"-c"},
                         {std::string{writer}},
                         {"sh"},
                         {std::to_string(number)},
                         {std::to_string(part.bytes.size())},
                         {fmt::to_string(part.is_last)}}};
  stream.tunnel().send(FrameKind::start, main_channel, to_json(program));
  auto [source, sink] = pipe_ends();
  stream.tunnel().attach(main_channel, std::move(source), {});
  std::thread{[bytes = part.bytes, to = std::move(sink)] {
    write_fully(to.get(), bytes);
  }}.detach();
  while (!status) must(stream.turn(-1));
  if (status != "0") throw Failure{Reason::unavailable, "the job's node did not keep it"};
}

void feed(const Arguments& options, const std::string& id) {
  Part part;
  for (std::int64_t number = 0; !part.is_last; ++number) {
    part = next_part();
    for (int failures = 0;; std::this_thread::sleep_for(retry_pause)) {
      auto client = connect(options);
      const auto job = client.job(id, Seconds{30}, ledger::Until::started);
      if (job && is_final(job->status.state)) return;
      if (!job || job->status.state != JobState::running) continue;
      try {
        send(options, id, number, part);
        break;
      } catch (const Failure& failure) {
        if (failures++ == quiet_failures)
          say(fmt::format("job {} lacks some of its input: {}; trying again", id,
                          failure.error.cause));
      }
    }
  }
}

}  // namespace

bool may_have_input() {
  struct stat input{};
  int waiting = 0;
  if (fstat(STDIN_FILENO, &input) != 0) return false;
  if (S_ISCHR(input.st_mode)) return isatty(STDIN_FILENO) == 1;
  return !has_input_within(0) || ioctl(STDIN_FILENO, FIONREAD, &waiting) != 0 || waiting != 0;
}

void expect_input(JobDraft& draft) {
  draft.job.spec.script.data = reader;
  draft.is_interactive = true;
}

void feed_input(const Arguments& options, const std::string& id) {
  std::thread{[=] {
    // In a shell's background its input has then just ended, and a stream that breaks ends no more.
    sigset_t quiet;
    sigemptyset(&quiet);
    for (const int number : {SIGTTIN, SIGPIPE}) sigaddset(&quiet, number);
    pthread_sigmask(SIG_BLOCK, &quiet, nullptr);
    feed(options, id);
  }}.detach();
}

}  // namespace spillway::cli::slurm_commands

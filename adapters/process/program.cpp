#include "adapters/process/program.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "adapters/process/channel.hpp"
#include "adapters/process/launcher.hpp"
#include "core/base/input_limits.hpp"

namespace spillway {

Result<Printed> run_program(std::vector<std::string> command, std::vector<std::string> environment,
                            Seconds limit) {
  const std::string name = command.at(0);
  command.insert(command.begin(),
                 {"/usr/bin/timeout", "--verbose", "--signal=KILL", std::to_string(limit.count())});
  const Fd output{memfd_create("output", MFD_CLOEXEC)};
  const Fd errors{memfd_create("errors", MFD_CLOEXEC)};
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.get(), STDERR_FILENO);
  posix_spawn_file_actions_addclose(&actions, channel_fd);
  pid_t pid = 0;
  errno = posix_spawn(&pid, command[0].c_str(), &actions, nullptr, pointers_to(command).data(),
                      pointers_to(environment).data());
  const std::string problem = errno == 0 ? "" : errno_text();
  posix_spawn_file_actions_destroy(&actions);
  if (!problem.empty())
    return fail(Reason::unavailable, fmt::format("cannot run {}: {}", name, problem));
  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  lseek(output.get(), 0, SEEK_SET);
  auto text = read_to_end(output.get(), "the output of " + name, limits::mib);
  if (!text) return fail(text.error());
  return Printed{status == 0, std::move(*text), tail_of(errors.get())};
}

}  // namespace spillway

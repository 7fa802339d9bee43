// Becomes srun, as a tenant's user, for the step that serves a stream.
#include <fcntl.h>
#include <fmt/core.h>

#include "adapters/process/channel.hpp"
#include "adapters/process/launcher.hpp"
#include "adapters/slurm/worker/session.hpp"
#include "core/transfer/job_call.hpp"

namespace spillway::slurm {

Error become_step(const std::string& user, const std::string& job, const std::string& host,
                  const std::string& program) {
  const auto tenant = find_tenant_user(user);
  const auto became = tenant ? become(*tenant) : fail(tenant.error());
  if (!became) return became.error();
  dup2(channel_fd, STDIN_FILENO);
  close(channel_fd);
  std::vector<std::string> command{std::string{SPILLWAY_SLURM_BIN} + "/srun",
                                   "--jobid=" + job,
                                   "--nodelist=" + host,
                                   "--nodes=1",
                                   "--ntasks=1",
                                   "--overlap",
                                   "--whole",
                                   "--cpu-bind=none",
                                   "--mpi=none",
                                   "--chdir=/",
                                   "--propagate=NONE",
                                   "--quiet",
                                   fmt::format("--job-name={}", stream_step_name),
                                   program,
                                   "inside"};
  std::vector<std::string> environment = tool_environment();
  execve(command.front().c_str(), pointers_to(command).data(), pointers_to(environment).data());
  return {Reason::unavailable, "the daemon's machine cannot run srun: " + errno_text()};
}

}  // namespace spillway::slurm

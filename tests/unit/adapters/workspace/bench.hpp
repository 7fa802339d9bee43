// A real workspace, and the wrapper run as slurmd would run it.
#pragma once

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>

#include "adapters/workspace/mark.hpp"
#include "adapters/workspace/workspace.hpp"
#include "core/crypto/crypto.hpp"
#include "tests/unit/children.hpp"

namespace spillway::test {

struct RunOf {
  TaskIndex task = 0;
  std::int64_t restart = 0;
  std::string out = "out";
  std::string err = "out";
};

inline int status_of(pid_t pid) {
  int status = 0;
  REQUIRE(eventually([&] { return waitpid(pid, &status, WNOHANG) == pid; }));
  return status;
}

constexpr int exited(std::int64_t code) { return static_cast<int>(code) << 8; }

struct Bench {
  explicit Bench(Millis deadline = patience)
      : workspace(make_workspace(loop, *launcher, deadline)) {
    ok(make_marked(root));
    spec.script.data = "#!/bin/sh\necho ran\n";
  }

  Result<Launch> prepare(const std::string& token = "spillway.a") {
    return await<Launch>(loop, *workspace, &Workspace::prepare, job, token, spec);
  }

  Result<Claims> inspect(std::vector<TaskIndex> tasks = {0}, std::vector<TaskIndex> fence = {}) {
    return await<Claims>(loop, *workspace, &Workspace::inspect,
                         ClaimQuery{job, std::move(tasks), std::move(fence)});
  }

  LogPiece log(Stream stream = Stream::out, std::int64_t offset = 0) {
    return ok(await<LogPiece>(loop, *workspace, &Workspace::read_log,
                              LogQuery{.folder = job, .stream = stream, .offset = offset}));
  }

  // In a process group of its own, with the output in append mode.
  [[nodiscard]] pid_t start(Launch launch, const RunOf& run = {}) const {
    const std::string wrapper = folder / ("wrapper-" + random_hex(8));
    put(wrapper, launch.wrapper);
    REQUIRE(chown(wrapper.c_str(), user.uid, user.gid) == 0);
    launch.environment["SLURM_JOB_ID"] = "41";
    if (run.task > 0) launch.environment["SLURM_ARRAY_TASK_ID"] = std::to_string(run.task);
    if (run.restart > 0) launch.environment["SLURM_RESTART_COUNT"] = std::to_string(run.restart);
    std::vector<std::string> variables;
    variables.reserve(launch.environment.size());
    for (const auto& [name, value] : launch.environment) {
      variables.push_back(fmt::format("{}={}", name, value));
    }
    launch.arguments.insert(launch.arguments.begin(), {"sh", wrapper});
    const auto arguments = pointers_to(launch.arguments);
    const auto environment = pointers_to(variables);

    const pid_t pid = fork();
    if (pid != 0) return pid;
    setsid();
    for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
    if (!become(user) || chdir(launch.work_dir.c_str()) != 0) _exit(1);
    constexpr int appending = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(open(run.out.c_str(), appending, 0644), STDOUT_FILENO);
    dup2(open(run.err.c_str(), appending, 0644), STDERR_FILENO);
    execve(sh.c_str(), arguments.data(), environment.data());
    _exit(1);
  }

  [[nodiscard]] int run(const Launch& launch, const RunOf& which = {}) const {
    return status_of(start(launch, which));
  }

  int run_script(const std::string& body, const RunOf& which = {}) {
    spec.script.data = "#!/bin/bash\n" + body + "\n";
    return run(ok(prepare()), which);
  }

  [[nodiscard]] std::string output() const { return contents(work + "/out"); }

  std::string sh = "/bin/sh";
  OpenFolder folder;
  std::string root = folder / "work space";
  std::string work = root + "/acme/jobs/job-1";
  std::string control = root + "/acme/control/job-1";
  UnixUser user = ok(find_user(tenant_user()));
  std::string other_user = geteuid() == 0 ? "games" : user.name;
  JobFolder job{"acme", user.name, "job-1"};
  JobSpec spec;
  std::unique_ptr<Launcher> launcher = ok(Launcher::start({workspace_role(
      {root, {{"acme", {user.name}}, {"beta", {other_user}}, {"boss", {"root"}}}})}));
  Loop loop;
  std::unique_ptr<Workspace> workspace;
};

}  // namespace spillway::test

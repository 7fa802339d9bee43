// The one process that stays root, so that the daemon need not. It starts children in the roles
// that root's own settings give it, and nothing else. The daemon wires it in this order:
//
//   auto launcher = Launcher::start({slurm_role(slurm), workspace_role(workspace)});
//   ... read the keys, drop_privilege(user, state_dir), and only now start threads ...
//   auto scheduler = make_slurm_scheduler(loop, *launcher);
//   auto workspace = make_workspace(loop, *launcher);
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "adapters/files/files.hpp"
#include "core/base/error.hpp"

namespace spillway {

// All that the launcher takes from the daemon.
struct Order {
  std::string role;
  std::string subject;     // Whom or what the child is for. The role must check it.
  std::string first_call;  // Only its name.
};

struct Role {
  std::string name;
  // Runs in a new process with the launcher's rights, no environment, and its socket as
  // `channel_fd`. The process ends when this returns.
  std::function<void(const Order&)> run;
};

// Runs in the launcher, and makes the roles anew from what root can read for itself. It fails
// unless that has this digest, so that the daemon and its children agree.
using Recast = std::function<Result<std::vector<Role>>(const std::string& digest)>;

// Destroying it kills the process.
struct Child {
  Fd socket;
  Fd output;  // A file in memory that is the child's standard output and error.
};

// The last lines of such a file.
std::string tail_of(int output);

// The list that execve takes: pointers into `words`, and then a null.
std::vector<char*> pointers_to(std::vector<std::string>& words);

class Launcher {
 public:
  // Forks, so call it before any thread exists and before any secret is read.
  static Result<std::unique_ptr<Launcher>> start(const std::vector<Role>& roles,
                                                 const Recast& recast = {});

  Launcher(pid_t pid, Fd control) : pid_(pid), control_(std::move(control)) {}
  ~Launcher();  // Kills all children, as does the daemon's death.

  // Once false, no child lives or can be started.
  [[nodiscard]] bool alive() const;

  // From any thread. A child that cannot start shows as one that ended.
  [[nodiscard]] Result<Child> launch(const Order& order) const;

  // Children from before it keep their old roles, so whoever has one replaces it.
  Result<void> recast(const std::string& digest);
  [[nodiscard]] std::int64_t generation() const { return generation_; }

 private:
  std::atomic<std::int64_t> generation_ = 0;
  pid_t pid_;
  Fd control_;
};

}  // namespace spillway

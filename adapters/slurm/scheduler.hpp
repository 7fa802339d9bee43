// The daemon's side of Slurm. Only the worker processes behind it link libslurm.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "adapters/loop/loop.hpp"
#include "adapters/process/launcher.hpp"
#include "adapters/slurm/examination.hpp"
#include "core/ports/scheduler.hpp"

namespace spillway {

struct SlurmSettings {
  std::vector<std::string> users;  // The tenants'. Workers act for nobody else.
  std::string token_file;          // Empty for munge.
  std::string conf;                // Empty for SLURM_CONF, or else libslurm's own search.
  std::string worker;              // Empty for spillway-worker beside the running program.
  std::vector<std::string> gpu_command;
  std::string conf_server;    // Empty for SLURM_CONF_SERVER.
  std::string tenant_tokens;  // A folder, where Slurm makes none.
  std::string node_program;  // Where the nodes have `spillway`. Empty if no tenant may enter a job.
};

// For `Launcher::start`.
Role slurm_role(SlurmSettings settings);

// Runs `spillway inside` in a job, as its user, with the child's socket as its input. At most a few
// with one slot may be alive at a time.
Result<Child> start_step(const Launcher& launcher, const std::string& user, std::size_t slot,
                         SlurmJobId job, const std::string& host);

// It blocks.
Result<Examination> examine_slurm(const Launcher& launcher);

struct SlurmDeadlines {
  Millis controller = Seconds{60};  // Above MessageTimeout, so that libslurm can say what failed.
  Millis accounting = Seconds{120};
  Millis optional_accounting = Seconds{3};
};

std::unique_ptr<Scheduler> make_slurm_scheduler(Loop& loop, const Launcher& launcher,
                                                SlurmDeadlines deadlines = {});

}  // namespace spillway

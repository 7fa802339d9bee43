// The daemon's side of the shared file system. Each tenant's work is done by a child that is that
// tenant's Unix user.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "adapters/loop/loop.hpp"
#include "adapters/process/launcher.hpp"
#include "core/workspace.hpp"

namespace spillway {

// For `Launcher::start`. `users` gives each tenant's Unix user.
Role workspace_role(std::string workspace_dir, std::map<std::string, std::string> users);

inline constexpr Seconds workspace_deadline{30};

std::unique_ptr<Workspace> make_workspace(Loop& loop, const Launcher& launcher,
                                          Millis deadline = workspace_deadline);

}  // namespace spillway

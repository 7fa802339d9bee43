// The daemon's side of the shared file system. Each tenant's work is done by a child that is that
// tenant's Unix user.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "adapters/loop/loop.hpp"
#include "adapters/process/launcher.hpp"
#include "adapters/workspace/settings.hpp"
#include "core/errand.hpp"
#include "core/workspace.hpp"

namespace spillway {

// For `Launcher::start`.
Role workspace_role(WorkspaceSettings settings);

inline constexpr Seconds workspace_deadline{30};

std::unique_ptr<Workspace> make_workspace(Loop& loop, const Launcher& launcher,
                                          Millis deadline = workspace_deadline);

std::unique_ptr<FileKeeper> make_file_keeper(Loop& loop, const Launcher& launcher);

}  // namespace spillway

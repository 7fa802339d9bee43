// The daemon's side of the shared file system. Each tenant's work is done by a child that is that
// tenant's Unix user.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "adapters/loop/loop.hpp"
#include "adapters/process/launcher.hpp"
#include "adapters/workspace/settings.hpp"
#include "core/ports/workspace.hpp"
#include "core/transfer/file_call.hpp"

namespace spillway {

// For `Launcher::start`.
Role workspace_role(WorkspaceSettings settings);

inline constexpr Seconds workspace_deadline{30};

std::unique_ptr<Workspace> make_workspace(Loop& loop, const Launcher& launcher,
                                          Millis deadline = workspace_deadline);

std::unique_ptr<TenantFiles> make_tenant_files(Loop& loop, const Launcher& launcher);

}  // namespace spillway

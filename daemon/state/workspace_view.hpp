// What the daemon knows of the workspace as a whole. `WorkspaceWatch` keeps it current.
#pragma once

#include <string>

namespace spillway {

// Both are empty while the workspace works.
struct WorkspaceView {
  std::string trouble;  // For tenants.
  std::string problem;  // For the operator.
};

}  // namespace spillway

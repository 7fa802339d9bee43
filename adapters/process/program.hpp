#pragma once

#include <string>
#include <vector>

#include "core/base/time.hpp"

namespace spillway {

struct Printed {
  bool passed = false;  // It exited with 0, in time.
  std::string output;
  std::string errors;  // Only the last lines.
};

// Runs a program, with no shell and only this environment, and ends it after `limit`.
Result<Printed> run_program(std::vector<std::string> command, std::vector<std::string> environment,
                            Seconds limit);

}  // namespace spillway

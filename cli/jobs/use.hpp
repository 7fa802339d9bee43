// What a job made of what it asked for.
#pragma once

#include <span>

#include "ledger/api.hpp"

namespace spillway::cli {

// Each is empty where nothing was measured. Of an array, they give its hungriest task.
struct Use {
  std::string cpu;
  std::string memory;
  std::string gpu;
};
Use use_of(std::span<const Status> tasks);

// How much less the tasks would have cost with options that still leave them room. It is empty
// where that is little, or cannot be told.
std::string saving_of(const ledger::Job& job, std::span<const Status> tasks,
                      const Offering& offering);

}  // namespace spillway::cli

// A job's truth in words, for the replay of a seed that failed.
#pragma once

#include "tests/sim/world.hpp"

namespace spillway::sim {

std::string story_of(const World& world);  // How its site is set up.
std::string story_of(const World& world, const JobTruth& job);

}  // namespace spillway::sim

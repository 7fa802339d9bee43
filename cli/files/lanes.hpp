// Spreads numbered work over a few threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "cli/framework/command.hpp"

namespace spillway::cli {

inline constexpr std::size_t lanes_max = 3;

// Each thread runs `lane` once, which gets a function that does its work for one free number after
// another, until none below `count` is left. The first failure ends them all, and is thrown.
template <class Lane>
void run_lanes(std::size_t count, const Lane& lane) {
  std::atomic<std::size_t> next = 0;
  const auto for_each_number = [&](const auto& work) {
    try {
      for (std::size_t at = next++; at < count; at = next++) work(at);
    } catch (const Failure&) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> lanes(std::min<std::size_t>(count, lanes_max));
  for (auto& each : lanes) each = std::async(std::launch::async, [&] { lane(for_each_number); });
  for (auto& each : lanes) each.get();
}

}  // namespace spillway::cli

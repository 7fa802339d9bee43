// Every option of sbatch, and what becomes of it.
#pragma once

#include <span>
#include <string_view>

#include "adapters/sbatch/sbatch.hpp"

namespace spillway::sbatch {

// What the options add up to, before the rules between them are applied.
struct Draft : Submission {
  const Environment* environment = nullptr;
  const Setting* setting = nullptr;  // The one being applied.
  std::vector<std::pair<const Setting*, Memory>> memory;
  std::vector<std::pair<const Setting*, Gpus>> gpus;
  std::int64_t least_cpus = 0;  // On each node.

  void notice(std::string_view text) {
    notices.push_back(setting->where + ": " + std::string{text});
  }
};

enum class Takes { nothing, value, attached_value };  // An attached value may be left out.
enum class Fate { honoured, ignored, refused };

struct Handling {
  Fate fate;
  Result<void> (*apply)(Draft&, std::string_view value);  // Unless it has no effect at all.
  std::string_view reason;                                // Unless it is honoured.
  std::string_view fix;
};

struct Option {
  std::string_view name;
  char letter;
  Takes takes;
  std::string_view variable;
  Handling handling;
};

std::span<const Option> all_options();

}  // namespace spillway::sbatch

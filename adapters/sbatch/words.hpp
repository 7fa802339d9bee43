// Reads options from a list of words by the rules of getopt_long, which cannot itself say where a
// word came from or keep the caller's own options out of abbreviations.
#pragma once

#include "adapters/sbatch/sbatch.hpp"

namespace spillway::sbatch {

struct Word {
  std::string text;
  std::string where;
};

struct Options {
  std::vector<Setting> settings;
  OwnValues own;
  std::span<const Word> rest;  // From the first word that is no option.
};

Result<Options> read_options(std::span<const Word> words, std::span<const OwnOption> own);

}  // namespace spillway::sbatch

// The text of a batch script, and the directives in it.
#pragma once

#include "adapters/sbatch/sbatch.hpp"

namespace spillway::sbatch {

// The script as it is sent: without a byte-order mark, and with Unix line ends.
Result<std::string> clean_script(std::string_view text, const std::string& name);

struct Directives {
  std::vector<Setting> settings;
  std::vector<std::string> notices;

  void notice(const std::string& where, std::string_view text);
};

Result<Directives> read_directives(std::string_view script, const std::string& name);

// The script's #BSUB lines, or else its #PBS lines.
Result<void> add_foreign_directives(std::string_view script, const std::string& name,
                                    Directives& into);

}  // namespace spillway::sbatch

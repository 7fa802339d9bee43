// The text of a batch script, and the directives in it.
#pragma once

#include "adapters/sbatch/sbatch.hpp"

namespace spillway::sbatch {

// The script as it is sent: without a byte-order mark, and with Unix line ends.
Result<std::string> clean_script(std::string_view text, const std::string& name);

struct Directives {
  std::vector<Setting> settings;
  std::vector<std::string> notices;
  std::string foreign;  // The place of the first #PBS or #BSUB line that sbatch would obey.
};

Result<Directives> read_directives(std::string_view script, const std::string& name);

}  // namespace spillway::sbatch

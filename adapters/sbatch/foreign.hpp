// The #PBS and #BSUB lines that sbatch obeys, as options of its own.
#pragma once

#include "adapters/sbatch/script.hpp"
#include "adapters/sbatch/words.hpp"

namespace spillway::sbatch {

// Each adds to what the script's #SBATCH lines have said, which it thereby overrides.
Result<void> translate_pbs(std::span<const Word> words, Directives& into);
Result<void> translate_bsub(std::span<const Word> words, Directives& into);

}  // namespace spillway::sbatch

// The formats of sbatch's values. An error's cause completes "--option 'value' ...".
#pragma once

#include <string_view>
#include <vector>

#include "adapters/sbatch/sbatch.hpp"

namespace spillway::sbatch {

struct NodeRange {
  std::int64_t least = 0;
  std::optional<std::int64_t> most;
};

Result<std::int64_t> parse_count(std::string_view text);
Result<NodeRange> parse_nodes(std::string_view text);
Result<std::int64_t> parse_minutes(std::string_view text);  // 0 for no limit.
Result<std::int64_t> parse_mebibytes(std::string_view text);
Result<Gpus> parse_gpus(std::string_view text, Per per);  // A count of 0 asks for none.
Result<Gpus> parse_gres(std::string_view text);
Result<Array> parse_array(std::string_view text);
Result<Signal> parse_signal(std::string_view text);
Result<std::string> parse_distribution(std::string_view text);  // As Slurm spells it.

// The items of --export, split at the commas outside quotes.
Result<std::vector<std::string_view>> split_exports(std::string_view text);

}  // namespace spillway::sbatch

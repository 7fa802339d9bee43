// What a job's owner can make Slurm say: lists of resources and of tasks, and a job's command.
#include "adapters/slurm/strings.hpp"
#include "tests/fuzz/target.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace spillway;
  using fuzz::require;
  const std::string_view text = fuzz::text_of(data, size);
  for (const auto& [type, count] : slurm::parse_gres(text))
    require(!type.empty() && count > 0, "GPUs have a type and a number", text);
  const Allocation allocation = slurm::parse_tres(text);
  require(allocation.cpus >= 0 && allocation.memory_mib >= 0, "no amount is negative", text);
  for (const std::string& found : {slurm::gpu_shares_in(text), slurm::other_gres_in(text)})
    require(found.size() <= size, "what is found in a request is part of it", text);
  const Used peaks =
      slurm::parse_step_peaks(text, text, 2, {{"2", "mem"}, {"1001", "gres/gpuutil"}});
  require(peaks.peak_memory_mib.value_or(0) >= 0 && peaks.gpu_percent.value_or(0) >= 0 &&
              slurm::sampling_seconds(text) >= 0,
          "no figure of use is negative", text);
  const std::string token = slurm::token_in(text);
  require(text.starts_with(token) && !token.contains(' '), "a token is a command's first word",
          text);
  return 0;
}

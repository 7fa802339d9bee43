// An input is a Kubernetes manifest.
#include "adapters/kubernetes/translate.hpp"
#include "adapters/sbatch/sbatch.hpp"
#include "tests/fuzz/target.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace spillway;
  using namespace spillway::fuzz;
  const std::string_view text = text_of(data, size);
  const auto translation = kubernetes::translate(text);
  if (!accepted(translation)) return 0;

  for (const std::string& notice : translation->notices) require_readable(notice);
  const std::string& script = translation->script;
  auto job = sbatch::read_job({.file = "script"}, script, {});
  require(job.has_value(), "the script can be submitted", script);
  // Reading drops a carriage return before a line's end, which would change a value.
  require(job->spec.script.data == script, "the script is sent as it was written", script);
  require(job->notices.empty(), "no text of the manifest passes for a directive", script);
  job->spec.images = kubernetes::needs_of(script).images;
  require(!job->spec.images.empty() && check_spec(job->spec), "it names its images", script);
  return 0;
}

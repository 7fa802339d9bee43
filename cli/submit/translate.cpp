// spillway translate
#include <unistd.h>

#include "adapters/files/files.hpp"
#include "adapters/kubernetes/input_limits.hpp"
#include "adapters/kubernetes/translate.hpp"
#include "cli/framework/output.hpp"
#include "cli/submit/commands.hpp"
#include "cli/submit/job_draft.hpp"

namespace spillway::cli {
namespace {

int translate(const Arguments& arguments) {
  constexpr std::size_t bytes_max = kubernetes::manifest_bytes_max;
  const bool is_piped = arguments.get("FILE") == "-";
  const std::string file = is_piped ? "standard input" : arguments.get("FILE");
  const std::string bytes =
      must(is_piped ? read_to_end(STDIN_FILENO, file, bytes_max) : read_file(file, bytes_max));
  const auto translation = must(kubernetes::translate(bytes, file, arguments.get("--workload")));
  for (const std::string& notice : translation.notices) say(notice);
  print(translation.script);
  return 0;
}

}  // namespace

Command translate_command() {
  return {.name = "translate",
          .summary = "Print the batch script that a Kubernetes manifest amounts to",
          .parameters = {{Parameter::Kind::word, "FILE", "YAML or JSON; - for standard input"},
                         workload_option()},
          .example = "spillway translate job.yaml",
          .run = translate,
          .details = "It works offline. `spillway submit` takes the manifest or the script."};
}

}  // namespace spillway::cli

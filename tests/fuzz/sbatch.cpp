// An input's first line has SBATCH_* variables and then a command line, with a blank between
// words. The rest is the script.
#include "adapters/sbatch/sbatch.hpp"

#include <array>

#include "tests/fuzz/target.hpp"

namespace spillway::fuzz {
namespace {

constexpr std::array<sbatch::OwnOption, 2> own_options{{{"site", true}, {"dry-run", false}}};

std::string as_windows_saves(std::string_view script) {
  std::string saved = "\xEF\xBB\xBF";
  for (const char each : script) {
    if (each == '\n') saved += '\r';
    saved += each;
  }
  return saved;
}

void try_job(std::string_view command, std::string_view script) {
  sbatch::Environment environment;
  std::vector<std::string> words;
  for (const std::string_view word : split_at(command, ' ')) {
    if (words.empty() && word.starts_with("SBATCH_")) {
      environment.emplace(cut(word, '='));
    } else {
      words.emplace_back(word);
    }
  }
  const auto line = sbatch::read_command_line(words, own_options);
  if (!accepted(line)) return;
  const auto job = sbatch::read_job(*line, script, environment);
  if (!accepted(job)) return;

  for (const std::string& notice : job->notices) require_readable(notice);
  const std::string sent = to_json(job->spec);
  const auto received = from_json<JobSpec>(sent, UnknownFields::refuse);
  require(received == job->spec, "the site gets the job that was read", sent);
  require(check_spec(*received).has_value(), "the site finds it well formed", sent);
  const auto again = sbatch::read_job(*line, as_windows_saves(job->spec.script.data), environment);
  require(again && again->spec == job->spec, "a BOM and CRLF change nothing", sent);
}

}  // namespace
}  // namespace spillway::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace spillway::fuzz;
  const auto [command, script] = cut(text_of(data, size), '\n');
  try_job(command, script);
  return 0;
}

#include <cstdio>
#include <set>
#include <sstream>

#include "adapters/sbatch/options.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

using namespace sbatch;

std::string real_help() {
  FILE* pipe =
      popen("SLURM_CONF='" HELP_CONF "' sbatch --help", "r");  // NOLINT(bugprone-command-processor)
  REQUIRE(pipe != nullptr);
  std::string text(64 * 1024UL, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), pipe));
  REQUIRE(pclose(pipe) == 0);
  return text;
}

TEST_CASE("The table has every option that the real sbatch lists, with its letter") {
  std::istringstream help{real_help()};
  int listed = 0;
  for (std::string line; std::getline(help, line);) {
    // "  -a, --array=indexes" or "      --bb=<spec>"
    if (line.find("--") != 6) continue;
    const std::string name = line.substr(8, line.find_first_of("=[ ", 8) - 8);
    CAPTURE(line);
    const auto option = std::ranges::find(all_options(), name, &Option::name);
    REQUIRE(option != all_options().end());
    CHECK(option->letter == (line[2] == '-' ? line[3] : 0));
    ++listed;
  }
  CHECK(listed > 80);
}

TEST_CASE("No two options share a name, a letter or a variable") {
  std::set<std::string> seen;
  for (const Option& option : all_options()) {
    CAPTURE(option.name);
    CHECK(seen.emplace(option.name).second);
    if (option.letter != 0) CHECK(seen.insert({'-', option.letter}).second);
    if (!option.variable.empty()) CHECK(seen.emplace(option.variable).second);
  }
}

TEST_CASE("An option that is not honoured is named, in a notice or in the refusal") {
  for (const Option& option : all_options()) {
    if (option.handling.fate == Fate::honoured) continue;
    const std::string name = "--" + std::string{option.name};
    CAPTURE(name);
    const auto job =
        read_job({.file = "job.sh"},
                 "#!/bin/sh\n#SBATCH " + name + (option.takes == Takes::value ? "=1" : ""), {});
    if (option.handling.fate == Fate::refused) {
      CHECK(why(job).starts_with("job.sh:2: " + name + " is not supported: "));
    } else {
      REQUIRE(ok(job).notices.size() == 1);
      CHECK(job->notices[0].starts_with("job.sh:2: " + name + " is ignored: "));
    }
  }
}

}  // namespace
}  // namespace spillway::test

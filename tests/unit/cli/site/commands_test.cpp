#include "cli/site/commands.hpp"
#include "tests/unit/cli/market.hpp"

namespace spillway::test {
namespace {

using namespace cli;

TEST_CASE_METHOD(TestMarket, "The site's program has each of the operator's commands") {
  for (const Command& command : site_group().commands) {
    const std::string words = " site " + command.name + " --help";
    CHECK(out("spillway-site" + words) == out("spillway" + words));
  }
  const std::string said = refusal("spillway site status --config 'no such.toml'");
  CHECK(said.starts_with("spillway: "));
  CHECK(has(said, "no such.toml"));
}

TEST_CASE_METHOD(TestMarket, "A client that stands alone says what a site's command lacks") {
  out("mkdir alone && cp '" PROGRAMS "/spillway' alone/");
  for (const std::string words :
       {"site status", "statements --config a.toml", "usage export --config a.toml",
        "usage report --config=a.toml", "usage reconcile --config a.toml"}) {
    const std::string said = refusal("alone/spillway " + words);
    CAPTURE(words, said);
    CHECK(has(said, "alone/spillway-site is not installed"));
    CHECK(has(said, "install the whole spillway package"));
  }
  CHECK(has(out("alone/spillway site doctor --help"), "--wait"));
  CHECK(out("alone/spillway statements --json") == "[]\n");
  CHECK(has(out("alone/spillway usage reconcile"), "0 difference(s)"));
}

}  // namespace
}  // namespace spillway::test

#include "cli/framework/output.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

using namespace cli;

TEST_CASE("A table lines up wide characters and spells out control characters") {
  Table table{{"NAME", ">COST", "NOTE"}};
  table.add({"\u65e5\u672c\u8a9e", "1", ""});
  table.add({"a\n", "10000", "\x1b[2J"});
  CHECK(table.text() ==
        "NAME     COST  NOTE\n"
        "\u65e5\u672c\u8a9e      1\n"
        "a\\n     10000  \\x1b[2J\n");
}

TEST_CASE("A log cannot steer a terminal, wherever it is cut") {
  const std::string log = "a\tb\r\n\x1b]0;x\x07 \xc2\x9b \xc2\xa3\n";
  for (std::size_t cut = 0; cut <= log.size(); ++cut) {
    TerminalFilter filter;
    const std::string first = filter.add(log.substr(0, cut));
    CHECK(first + filter.add(log.substr(cut)) == "a\tb\r\n\\x1b]0;x\\x07 \\u009b \xc2\xa3\n");
  }
}

}  // namespace
}  // namespace spillway::test

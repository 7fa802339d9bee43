#include <sstream>

#include "cli/finance/verify_records.hpp"
#include "finance/csv.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/cli/chain.hpp"

namespace spillway::test {
namespace {

using namespace cli;

TEST_CASE("In CSV a name stays text, and a negative amount stays a number") {
  const auto [name, cell] = GENERATE(table<std::string, std::string>({
      {"plain", "plain"},
      {"=1+1", "'=1+1"},
      {"+1", "'+1"},
      {"-1", "'-1"},
      {"@A1", "'@A1"},
      {" =1", "\"' =1\""},
      {"'a", "''a"},
      {"a,\"b\"", R"("a,""b""")"},
      {"\t=1\n", "\\x09=1\\n"},
  }));
  const std::string row = finance::csv_row({.name = name, .project = "p", .amount = {-1'500'000}});
  CAPTURE(row);
  CHECK(has(row, ",0," + cell + ",p,"));
  CHECK(has(row, ",-1.500000,"));
  CHECK(row.find_first_of("\r\n") == row.size() - 2);
}

TEST_CASE("A usage file is verified line by line") {
  Chain chain;
  const std::string one = chain.add({.tenant = "acme", .request = "1"}, 10) + "\n";
  const std::string two = chain.add({.tenant = "zeta", .request = "2"}, 20) + "\n";
  const std::string three = chain.add({.tenant = "acme", .request = "3"}, 30);
  const auto verify = [&](const std::string& text) {
    std::istringstream file{text};
    return verify_records(file, {chain.key.public_key()});
  };

  SECTION("a whole chain gives its totals, also after a trip through Windows") {
    const Verified all = verify(one + two + three).value();
    CHECK(all.records == 3);
    CHECK(all.coverage == Coverage::site);
    CHECK(all.amount == Money{60'000});
    CHECK(all.tenants.at("acme").amount == Money{40'000});
    CHECK(all.start == from_unix(3600));
    CHECK(all.end == from_unix(3 * 3600 + 30));
    CHECK(all.last == chain.head);
    CHECK(to_json(verify("\xEF\xBB\xBF" + one + "\r\n\n" + two + three + " \r\n").value()) ==
          to_json(all));
  }
  SECTION("a tenant's own records verify alone") {
    CHECK(verify(one + three).value().coverage == Coverage::tenant);
  }
  SECTION("the first bad record is named by its line and seq") {
    const Fault repeated = verify(one + "\n" + two + two + three).error();
    CHECK(repeated.line == 4);
    CHECK(repeated.seq == 2);
    const Fault cut = verify(one + two.substr(0, 100)).error();
    CHECK(cut.line == 2);
    CHECK_FALSE(cut.seq);
  }
  SECTION("a file of another kind is named as such") {
    CHECK(has(verify("\n").error().error.cause, "no records"));
    CHECK(has(verify(three + "\r" + three).error().error.cause, "carriage return"));
    CHECK(has(verify(finance::csv_header()).error().error.cause, "CSV"));
    CHECK(has(verify({"\xFF\xFE"
                      "e\0y\0",
                      6})
                  .error()
                  .error.cause,
              "UTF-16"));
    CHECK(verify(one + std::string(100'000, 'x')).error().error.reason == Reason::too_large);
  }
}

}  // namespace
}  // namespace spillway::test

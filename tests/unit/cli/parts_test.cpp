#include <sstream>

#include "cli/choice.hpp"
#include "cli/job.hpp"
#include "cli/verify.hpp"
#include "finance/csv.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/cli/chain.hpp"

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

TEST_CASE("A job is named by its number, and a task by both numbers") {
  CHECK(ok(parse_job_name("12")).id == "12");
  CHECK_FALSE(ok(parse_job_name("12")).task);
  CHECK(ok(parse_job_name("12_0")).task == 0);
  for (const char* bad : {"", "x", "12_", "_7", "12_7_1", "-1", "1_-1", "../1"}) {
    CHECK(has(why(parse_job_name(bad)), "is not a job's id"));
  }
}

TEST_CASE("Only a completed job exits with 0") {
  CHECK(exit_status_of({.state = JobState::completed}) == 0);
  CHECK(exit_status_of({.state = JobState::failed, .exit_code = 3}) == 3);
  CHECK(exit_status_of({.state = JobState::timeout, .exit_code = 0}) == 1);
  CHECK(exit_status_of({.state = JobState::failed, .exit_code = 256}) == 1);
  CHECK(exit_status_of({.state = JobState::lost}) == 1);
}

TEST_CASE("Only an outage is tried again, and not for ever") {
  const auto calls_for = [](Reason reason, int failures) {
    int calls = 0;
    const auto result = Patience{Millis{1}, Millis{1}}([&]() -> Result<void> {
      if (++calls > failures) return {};
      return fail(reason, "a test's outage");
    });
    CHECK_FALSE(result.has_value());
    return calls;
  };
  CHECK(calls_for(Reason::unavailable, 100) == 2);
  CHECK(calls_for(Reason::conflict, 100) == 1);
}

ledger::Offer offer(const std::string& site, std::int64_t price, std::int64_t cpus, bool online) {
  const Partition batch{.name = "batch",
                        .is_default = true,
                        .prices = {.cpu_hour = {price}},
                        .max_nodes = 1,
                        .max_minutes = 60,
                        .default_minutes = 60,
                        .default_memory = {1, Per::cpu},
                        .shapes = {{.count = 1, .cpus = cpus, .memory_mib = 1000}}};
  return {.offering = {site, "USD", 1001, {batch}}, .online = online};
}

TEST_CASE("A job goes to the cheapest site that fits, and to an online one first") {
  const std::vector offers{offer("dear", 30, 8, true), offer("cheap", 20, 4, true),
                           offer("asleep", 10, 16, false)};
  const auto choose = [&](std::int64_t cpus, const std::string& site = "") {
    return choose_site({.script = {"#!"}, .resources = {.cpus_per_task = cpus}}, offers, site);
  };
  CHECK(ok(choose(4)).site == "cheap");
  CHECK(has(ok(choose(4)).quote.notices.back(), "chose site 'cheap'"));
  CHECK(ok(choose(8)).site == "dear");
  CHECK(has(ok(choose(16)).quote.notices.back(), "'asleep' is offline"));
  CHECK(ok(choose(4, "dear")).quote.ceiling == Money{120});
  for (const char* site : {"At dear: ", "At cheap: ", "At asleep: "})
    CHECK(has(why(choose(32)), site));
  CHECK(has(why(choose(1, "other")), "choose from dear, cheap, asleep"));
}

TEST_CASE("A cheaper site that does not serve the tenant is passed over") {
  const PublicKey key = SecretKey::from_seed("acme").public_key();
  std::vector offers{offer("dear", 30, 8, true), offer("cheap", 20, 8, true)};
  offers[0].offering.tenants = {tenant_mark("dear", key)};
  const JobSpec spec{.script = {"#!"}};
  CHECK(ok(choose_site(spec, offers, "", {key})).site == "dear");
  CHECK(has(ok(choose_site(spec, offers, "cheap", {key})).quote.notices.back(),
            "will reject the job"));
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

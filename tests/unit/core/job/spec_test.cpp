// A job's spec: its fields, its array indexes and the names of its streams.
#include "core/job/spec.hpp"

#include "core/job/patterns.hpp"
#include "core/job/task_number.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {

TEST_CASE("A bad JSON field is named by its path") {
  const auto refusal = [](const std::string& resources) {
    return why(from_json<JobSpec>(R"({"script":"","resources":)" + resources + "}",
                                  UnknownFields::refuse));
  };
  CHECK(has(refusal(R"({"nodes":1.5})"), "'resources.nodes' must be a whole number"));
  CHECK(has(refusal(R"({"nodes":9223372036854775808})"), "'resources.nodes'"));
  CHECK(has(refusal(R"({"memory":{"mib":1}})"), "'resources.memory.per' is missing"));
  CHECK(has(refusal(R"({"licenses":"x"})"), "'licenses', which this version does not know"));
  CHECK(has(refusal("1e999"), "out of range"));
  CHECK(has(refusal(std::string(100'000, '[')), "nested"));
}

TEST_CASE("A list of array indexes is expanded within its limits") {
  CHECK(ok(parse_indexes("7,0-10:5,5")) == std::vector<TaskIndex>{0, 5, 7, 10});
  CHECK(format_indexes({0, 1, 2, 5, 7, 8}) == "0-2,5,7-8");
  for (const char* bad : {"", "1,", "5-1", "-1", "1-3:0", "a", "1--3", "0-9223372036854775807"}) {
    CHECK_FALSE(parse_indexes(bad).has_value());
  }
  CHECK(parse_indexes("0-100000").error().reason == Reason::too_large);
}

TEST_CASE("A stream's name gets the market's id where Slurm would put its own") {
  CHECK(with_job_id("%x-%j.%4A.%%j.%a%", "12", false) == "%x-12.0012.%%j.%a%");
  CHECK(with_job_id("%j/%A_%a", "12", true) == "12%10a/12_%a");
  CHECK(with_job_id("\\%j", "12", false) == "\\%j");
}

TEST_CASE("A task's number names that task, and no job's id passes for one") {
  CHECK(task_number("12", 3) == "120000000003");
  CHECK(without_task_number(task_number("1", 0)) == "1_0");
  CHECK(without_task_number(task_number("9999999999", 4'000'000) + ".batch") ==
        "9999999999_4000000.batch");
  for (const char* same : {"", "12", "12_3", "9999999999", "000000000012", "x120000000003"})
    CHECK(without_task_number(same) == same);
}

}  // namespace spillway::test

#include "cli/jobs/wait.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

using namespace cli;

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

}  // namespace
}  // namespace spillway::test

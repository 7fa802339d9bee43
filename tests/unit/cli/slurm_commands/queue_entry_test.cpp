#include "cli/slurm_commands/queue_entry.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

using namespace cli;

TEST_CASE("Slurm's word for a wait follows from the reason's code, whatever its wording") {
  using enum JobState;
  ledger::Job job;
  job.conditions.singleton = true;
  const auto entry = [&](JobState state, ReasonCode code, const char* slurm_says = "") {
    return slurm_commands::QueueEntry{
        .job = std::make_shared<ledger::Job>(job),
        .status = {
            .state = state, .reason = "any words", .reason_code = code, .slurm_says = slurm_says}};
  };
  CHECK(entry(posted, ReasonCode::awaiting_site).reason() == "None");
  CHECK(entry(waiting, ReasonCode::dependency).reason() == "Dependency");
  CHECK(entry(waiting, ReasonCode::begin_time).reason() == "BeginTime");
  CHECK(entry(waiting, ReasonCode::held).reason() == "JobHeldUser");
  CHECK(entry(waiting, ReasonCode::limit_reached).reason() == "SiteLimit");
  CHECK(entry(pending, ReasonCode::priority, "Priority").reason() == "Priority");
  CHECK(entry(pending, ReasonCode::priority, "Priority").dependencies() == "(null)");

  const auto held_by_site = entry(pending, ReasonCode::dependency, "JobHeldUser");
  CHECK(held_by_site.reason() == "Dependency");
  CHECK(held_by_site.dependencies() == "singleton(unfulfilled)");
}

}  // namespace
}  // namespace spillway::test

#include "tests/unit/daemon/job/case.hpp"

namespace spillway::test {
namespace {

// A run of a long job, sold as preemptible, that is asked to yield after so many seconds.
Case asked_at(std::int64_t seconds, bool requeue = false) {
  Case it{[&](JobRequest& request, std::vector<Attempt>& attempts) {
    request.preemptible = true;
    request.spec.requeue = requeue;
    request.spec.resources.minutes = 600;
    attempts.front().grace = Seconds{30};
    attempts.front().yields = true;
  }};
  it.see({Case::row(SlurmState::running, seconds)});
  it.task().runs().front().ask_to_yield(it.controller.now);
  return it;
}

std::vector<Act> acts_at(Case& it, std::int64_t seconds) {
  std::vector<Act> acts;
  for (const Intervention& each : it.see({Case::row(SlurmState::running, seconds)}))
    acts.push_back(each.act);
  return acts;
}

}  // namespace

TEST_CASE("A run that yields is charged unless it had lasted under ten minutes") {
  const auto [asked, ended, charged] = GENERATE(table<std::int64_t, std::int64_t, std::int64_t>(
      {{10, 12, 0}, {599, 629, 0}, {600, 601, 601}, {10, 3000, 3000}}));
  Case it = asked_at(asked);
  it.see({Case::row(GENERATE(SlurmState::completed, SlurmState::failed), ended)});
  CHECK(it.verdict(ExitNote{.terminated = true}).status.reason_code == ReasonCode::preempted);
  CHECK(it.last_reading().seconds == charged);
}

TEST_CASE("A script that ends before it is told to yield has finished, and pays") {
  Case it = asked_at(10);
  it.see({Case::row(SlurmState::completed, 11)});
  CHECK(it.verdict(ExitNote{}).status.state == JobState::completed);
  CHECK(it.last_reading().seconds == 11);
}

TEST_CASE("So does one whose record Slurm has purged meanwhile") {
  Case it = asked_at(10);
  it.controller.has_accounting = false;
  it.see({});
  CHECK(it.verdict(ExitNote{}).status.state == JobState::completed);
  CHECK(it.last_reading().seconds == 10);
}

TEST_CASE("The grace runs from the warning, and then the daemon ends the run itself") {
  const bool requeue = GENERATE(false, true);
  Case it = asked_at(10, requeue);
  CHECK(acts_at(it, 50) == std::vector{Act::signal});
  it.task().runs().front().note_warning(it.controller.now);
  CHECK(acts_at(it, 84) == std::vector{Act::signal});
  CHECK(acts_at(it, 85) == std::vector{requeue ? Act::requeue : Act::cancel});
}

TEST_CASE("A need that could not be passed on in time is dropped") {
  Case it = asked_at(10);
  CHECK(acts_at(it, 100).empty());
  CHECK_FALSE(it.task().runs().front().yield());
}

TEST_CASE("No hold is lifted before the daemon knows whether local jobs wait") {
  Case it;
  SlurmJob row = Case::row(SlurmState::pending, 0);
  it.job.clear_dependencies();
  it.job.seen.deferral.why = {ReasonCode::local_jobs_waiting, "they come first"};
  CHECK(it.see({row}).at(0).act == Act::hold);
  row.reason = held_by_user;
  it.job.seen.deferral = {.is_known = false};
  CHECK(it.see({row}).empty());
  CHECK(is_deferred(it.job));
  it.job.seen.deferral = {};
  CHECK(it.see({row}).at(0).act == Act::release);
}

}  // namespace spillway::test

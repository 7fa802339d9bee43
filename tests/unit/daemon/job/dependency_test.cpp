#include "daemon/job/dependency.hpp"

#include "tests/unit/daemon/job/case.hpp"

namespace spillway::test {
namespace {

using enum Standing::Kind;

TEST_CASE("Each kind of dependency is met by the states that Slurm's is") {
  const auto [state, after, any, success, failure] =
      GENERATE(table<JobState, Standing::Kind, Standing::Kind, Standing::Kind, Standing::Kind>({
          {JobState::waiting, pending, pending, pending, pending},
          {JobState::completed, met, met, met, never},
          {JobState::failed, met, met, never, met},
          {JobState::timeout, met, met, never, met},
          {JobState::cancelled, met, met, never, met},
          {JobState::rejected, met, met, never, met},
          {JobState::lost, met, met, never, met},
      }));
  const Job precedent = from_markets_word({}, state);
  const auto standing = [&](After kind) { return standing_of({kind}, precedent, 3, noon).kind; };
  CHECK(standing(After::start) == after);
  CHECK(standing(After::any_end) == any);
  CHECK(standing(After::success) == success);
  CHECK(standing(After::own_tasks_success) == success);
  CHECK(standing(After::failure) == failure);
}

TEST_CASE("A delay counts from the start of an array's last task") {
  Job array{{}, {}, {.spec = {.array = Array{"1-2"}}}};
  array.task(1).note_reported({.state = JobState::running, .started_at = noon});
  const Dependency later{.kind = After::start, .minutes = 5};
  CHECK_FALSE(standing_of(later, array, {}, noon).due);

  array.task(2).note_reported({.state = JobState::running, .started_at = noon + Seconds{60}});
  const Timestamp due = noon + Seconds{360};
  CHECK(standing_of(later, array, {}, due - Seconds{1}).due == due);
  CHECK(standing_of(later, array, {}, due).kind == met);
  CHECK(standing_of({.kind = After::start, .task = 1, .minutes = 5}, array, {}, due - Seconds{60})
            .kind == met);
}

}  // namespace
}  // namespace spillway::test

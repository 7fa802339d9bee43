#include "finance/reconcile.hpp"

#include "tests/unit/catch.hpp"

namespace spillway::test {

TEST_CASE("A run that its node failed before it started needs no record beside its retry's") {
  const Digest digest(64, 'a');
  const Timestamp noon = parse_rfc3339("2027-02-10T12:00:00Z").value();
  const Allocation held{1, 2, 200};
  const auto row = [&](std::uint32_t id, SlurmState state, Timestamp start) {
    return SlurmJob{.token = "spillway." + digest,
                    .id = SlurmJobId{id},
                    .tasks = {0},
                    .state = state,
                    .start = start,
                    .end = start + Seconds{10},
                    .seconds = 10,
                    .allocation = held};
  };
  const SlurmState first_end = GENERATE(SlurmState::node_failed, SlurmState::completed);
  const SlurmJob first = row(5, first_end, noon - Seconds{100});
  finance::SignedRuns runs;
  CHECK(runs.against({first}, {}).size() == 1);

  UsageRecord record;
  record.request = digest;
  record.slurm_job_id = SlurmJobId{6};
  record.start = noon;
  record.seconds = 10;
  record.quantities = held_for(held, 10);
  record.last = true;
  runs.add(record, true);
  CHECK(runs.against({first, row(6, SlurmState::completed, noon)}, {}).size() ==
        (first_end == SlurmState::completed ? 1 : 0));
}

}  // namespace spillway::test

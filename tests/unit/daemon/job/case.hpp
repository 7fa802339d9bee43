// One job by itself: Slurm's records and the claims go in, a result and readings come out.
#pragma once

#include <algorithm>

#include "daemon/billing/readings.hpp"
#include "daemon/job/evidence.hpp"
#include "daemon/job/verdict.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {

using Kind = Verdict::Kind;

inline const Digest digest(64, 'a');
inline const std::string token = make_token(digest, 1, "x");
inline const Timestamp noon = parse_rfc3339("2027-02-10T12:00:00Z").value();

// A job of two minutes on two CPUs, which Slurm accepted at noon.
struct Case {
  using Change = std::function<void(JobRequest&, std::vector<Attempt>&)>;

  Case() : job(made([](JobRequest&, std::vector<Attempt>&) {})) {}
  explicit Case(const Change& change) : job(made(change)) {}

  static Job made(const Change& change) {
    JobRequest request{.spec = {.partition = "batch", .resources = {.minutes = 2}},
                       .prices = {.cpu_hour = {3'600'000}}};
    JobProgress progress{.state = JobProgress::Admitted{},
                         .attempts = {{.number = 1,
                                       .token = token,
                                       .state = Attempt::Known{SlurmJobId{5}},
                                       .controller_started = noon - std::chrono::days{1}}}};
    change(request, progress.attempts);
    return {
        {.digest = digest, .user = "acme", .need = {.largest = {1, 2, 200}}}, progress, request};
  }

  static SlurmJob row(SlurmState state, std::int64_t seconds, std::int64_t exit_code = 0) {
    SlurmJob made{.token = token,
                  .user = "acme",
                  .job = SlurmJobId{5},
                  .id = SlurmJobId{5},
                  .tasks = {0},
                  .state = state,
                  .demand = {"batch", 2, 1, 1, 100},
                  .seconds = seconds,
                  .exit_code = exit_code};
    if (state == SlurmState::pending) return made;
    made.start = noon;
    made.allocation = {1, 2, 200};
    if (has_ended(state)) made.end = noon + Seconds{seconds};
    return made;
  }

  std::vector<Intervention> see(const std::vector<SlurmJob>& rows) {
    std::vector<const SlurmJob*> pointers;
    for (const SlurmJob& each : rows) {
      controller.now = std::max(controller.now, noon + Seconds{each.seconds});
      pointers.push_back(&each);
    }
    return observe(job, pointers, controller);
  }

  Verdict verdict(std::optional<ExitNote> note, bool claimed = true) {
    Finding finding;
    if (claimed)
      finding.claim = Claim{.token = token,
                            .slurm_job_id = SlurmJobId{5},
                            .made_at = made_at,
                            .note = note,
                            .alive_at = alive_at};
    learn_from_claim(job, task(), finding);
    return judge(job, task(), finding, controller);
  }

  Reading last_reading() {
    if (!task().outcome()) task().end({.state = JobState::completed});
    return take_readings(job, 0, task(), controller, std::nullopt).at(0);
  }

  void restart_controller() {
    controller.in_charge_since = controller.started = controller.now + Seconds{1};
  }
  Task& task() { return job.task(0); }

  Job job;
  Timestamp made_at;
  Timestamp alive_at;
  Controller controller{.now = noon,
                        .started = noon - std::chrono::days{1},
                        .in_charge_since = noon - std::chrono::days{1}};
};

}  // namespace spillway::test

// One job's state machine: Slurm's records and the claims go in, a result and readings come out.
#include <rapidcheck.h>

#include <algorithm>

#include "daemon/billing/readings.hpp"
#include "daemon/job/evidence.hpp"
#include "daemon/job/presence.hpp"
#include "daemon/job/tenant_status.hpp"
#include "daemon/job/verdict.hpp"
#include "daemon/monitor/queue_poller.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

using Kind = Verdict::Kind;

const Digest digest(64, 'a');
const std::string token = make_token(digest, 1, "x");
const Timestamp noon = parse_rfc3339("2027-02-10T12:00:00Z").value();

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

}  // namespace

TEST_CASE("Each of Slurm's ends has one of our states, a reason and a charge") {
  const auto [slurms, ours, code, billed] = GENERATE(table<SlurmState, JobState, ReasonCode, int>({
      {SlurmState::completed, JobState::completed, ReasonCode::succeeded, 120},
      {SlurmState::timeout, JobState::timeout, ReasonCode::time_limit, 120},
      {SlurmState::cancelled, JobState::cancelled, ReasonCode::cancelled_in_slurm, 120},
      {SlurmState::out_of_memory, JobState::failed, ReasonCode::out_of_memory, 120},
      {SlurmState::node_failed, JobState::failed, ReasonCode::node_failure, 0},
      {SlurmState::preempted, JobState::failed, ReasonCode::preempted, 0},
      {SlurmState::deadline, JobState::cancelled, ReasonCode::slurm_deadline, 120},
  }));
  Case it;
  it.see({Case::row(slurms, slurms == SlurmState::cancelled ? 120 : 147)});
  const Status status = it.verdict(std::nullopt).status;
  CHECK(status.state == ours);
  CHECK(status.reason_code == code);
  CHECK(it.last_reading().seconds == billed);
}

TEST_CASE("A preempted run is charged if it was sold as preemptible") {
  Case it{[&](JobRequest& request, auto&) { request.preemptible = true; }};
  it.see({Case::row(SlurmState::preempted, 30)});
  CHECK(it.last_reading().seconds == 30);
}

TEST_CASE("A script that traps its time limit's signal and exits 0 has still timed out") {
  Case it;
  it.see({Case::row(SlurmState::timeout, 130)});
  it.restart_controller();
  CHECK(it.verdict(ExitNote{0, true}).status.state == JobState::timeout);
}

TEST_CASE("A state that this version does not know counts as alive") {
  Case it;
  CHECK(it.see({Case::row(SlurmState::unknown, 5)}).empty());
  CHECK_FALSE(it.task().is_quiet());
}

TEST_CASE("A replaced attempt that a crashed controller revived and then cancelled is free") {
  Case it{[&](auto&, std::vector<Attempt>& attempts) {
    attempts[0].state = Attempt::Superseded{SlurmJobId{5}};
  }};
  it.controller.started = noon + Seconds{40};
  it.see({Case::row(SlurmState::cancelled, 30)});
  CHECK(it.last_reading().seconds == 0);
}

TEST_CASE("A run that ends unseen under another controller is billed in full only if it lived") {
  Case it;
  it.see({Case::row(SlurmState::running, 10)});
  // A backup that takes over was started long before.
  it.controller.started += GENERATE(std::chrono::days{-30}, std::chrono::days{2});
  it.see({Case::row(SlurmState::timeout, 130)});
  const bool lived = GENERATE(false, true);
  it.alive_at = noon + Seconds{lived ? 130 : 20};
  CHECK(it.verdict(ExitNote{143, true}).status.state == JobState::timeout);
  CHECK(it.last_reading().seconds == (lived ? 120 : 10));
}

TEST_CASE("A run is ended at its walltime, whatever Slurm would allow") {
  Case it;
  CHECK(it.see({Case::row(SlurmState::running, 120)}).empty());
  const bool is_journaled = GENERATE(true, false);
  if (is_journaled) CHECK(it.see({Case::row(SlurmState::running, 121)}).size() == 1);
  it.see({Case::row(SlurmState::cancelled, 122)});
  CHECK(it.verdict(ExitNote{143, true}).status.state == JobState::timeout);
}

TEST_CASE("Time before the script could start is free") {
  Case it;
  it.controller.has_prolog = true;
  SlurmJob row = Case::row(SlurmState::pending, 30);
  row.preparing = true;
  it.see({row});
  SECTION("and the rest is billed") {
    it.see({Case::row(SlurmState::completed, 33)});
    CHECK(it.verdict(ExitNote{}).status.state == JobState::completed);
    const Reading reading = it.last_reading();
    CHECK(reading.seconds == 3);
    CHECK(reading.start == noon + Seconds{30});
  }
  SECTION("as is all of a run that is cancelled then") {
    it.see({Case::row(SlurmState::cancelled, 31)});
    CHECK(it.verdict(std::nullopt, false).status.state == JobState::cancelled);
    CHECK(it.last_reading().seconds == 0);
  }
  SECTION("but not all of one that goes on, and erases its claim") {
    it.see({Case::row(SlurmState::running, 30)});
    it.task().runs().back().leave_prolog(true);  // Its node has found it.
    it.see({Case::row(SlurmState::cancelled, 50)});
    it.verdict(std::nullopt, false);
    CHECK(it.last_reading().seconds == 20);
  }
}

TEST_CASE("A claim says when a prolog ended, but only for time that the site did not see") {
  Case it{[&](JobRequest& request, auto&) { request.spec.resources.minutes = 60; }};
  it.controller.has_prolog = true;
  const auto billed_with_claim_at = [&](std::int64_t second, std::int64_t end) {
    it.see({Case::row(SlurmState::completed, end)});
    it.made_at = noon + Seconds{second};
    it.verdict(ExitNote{});
    return it.last_reading().seconds;
  };
  SECTION("all of the run") { CHECK(billed_with_claim_at(40, 100) == 60); }
  SECTION("but little of the usual pause between two views on a busy site") {
    it.controller.rest = Seconds{60};
    CHECK(billed_with_claim_at(50, 55) == 45);
  }
  SECTION("at most ten minutes") { CHECK(billed_with_claim_at(900, 1000) == 400); }
  SECTION("up to the look that found it launched") {
    it.see({Case::row(SlurmState::running, 20)});
    it.task().runs().back().leave_prolog(true);
    CHECK(billed_with_claim_at(90, 100) == 80);
  }
  SECTION("and none where there is no prolog") {
    it.controller.has_prolog = false;
    CHECK(billed_with_claim_at(40, 100) == 100);
  }
}

TEST_CASE("A run's first record waits for a claim that can move its start, if only by seconds") {
  Case it;
  it.controller.has_prolog = true;
  it.see({Case::row(SlurmState::running, 3)});
  it.task().runs().back().leave_prolog(true);
  it.see({Case::row(SlurmState::running, 30)});
  const auto readings = [&] {
    return take_readings(it.job, 0, it.task(), it.controller, Seconds{10});
  };
  CHECK(readings().empty());
  CHECK(has_doubtful_live_run(it.task()));

  learn_setup_from_claim(it.task(), {.claim = Claim{.token = token,
                                                    .slurm_job_id = SlurmJobId{5},
                                                    .made_at = noon + Seconds{3}}});
  const Reading first = readings().at(0);
  CHECK(first.start == noon + Seconds{3});
  CHECK(first.seconds == 27);
}

TEST_CASE("A wait that comes to light after a run's first record is given back, with a relief") {
  Case it;
  it.see({Case::row(SlurmState::running, 20)});
  CHECK(take_readings(it.job, 0, it.task(), it.controller, Seconds{10}).at(0).start == noon);
  it.task().runs().back().note_unseen(25);
  it.see({Case::row(SlurmState::completed, 40)});
  it.made_at = noon + Seconds{25};
  it.verdict(ExitNote{});
  const Reading last = it.last_reading();
  CHECK(last.seconds == 15);
  CHECK(last.relief == Relief::process_gone);
}

TEST_CASE("A rerun that waits for the workspace, and then finds an older claim, is free") {
  Case it;
  it.see({Case::row(SlurmState::running, 1)});
  it.task().runs().back().note_unseen(57);
  it.see({Case::row(SlurmState::failed, 57, exit_claim_lost)});
  it.made_at = noon - Seconds{53};
  it.verdict(std::nullopt);
  CHECK(it.task().runs().back().setup_seconds() == 57);
  CHECK(it.task().runs().back().is_excused());
}

TEST_CASE("Each hang that held up a run's end is free, and one that it long outlived is not") {
  const auto billed = [](std::initializer_list<std::pair<int, int>> times) {
    Case it;
    it.see({Case::row(SlurmState::running, 1)});
    it.see({Case::row(SlurmState::completed, 120)});
    std::vector<Hang> hangs;
    for (const auto& [from, until] : times)
      hangs.push_back({noon + Seconds{from}, noon + Seconds{until}});
    it.task().runs().back().note_hangs(hangs);
    it.verdict(ExitNote{});
    return it.last_reading().seconds;
  };
  CHECK(billed({{90, 110}}) == 100);
  CHECK(billed({{50, 80}, {90, 110}}) == 70);
  CHECK(billed({{20, 80}, {90, 95}}) == 60);
  CHECK(billed({{10, 30}, {90, 110}}) == 100);
  CHECK(billed({{90, 110}, {130, 200}}) == 100);
}

TEST_CASE("Where no claim dates a run's start, what the site did not see of it is free") {
  Case it;
  it.controller.has_prolog = true;
  it.see({Case::row(SlurmState::running, 40)});
  it.task().runs().back().leave_prolog(true);
  CHECK(accrued(it.job) == Money{});
  SECTION("as when it is cancelled while the workspace hangs") {
    it.see({Case::row(SlurmState::cancelled, 50)});
    CHECK(it.last_reading().seconds == 10);
  }
  SECTION("or a later run has the task's last claim") {
    it.see({Case::row(SlurmState::requeued, 50)});
    learn_setup_from_claim(
        it.task(), {.claim = Claim{.token = token, .slurm_job_id = SlurmJobId{5}, .restart = 1}});
    CHECK(it.last_reading().seconds == 10);
  }
  SECTION("but not of a script that ended by itself") {
    it.see({Case::row(SlurmState::completed, 50)});
    CHECK(it.last_reading().seconds == 50);
  }
}

TEST_CASE("A note says when a script ended, but only while the controller was silent") {
  const auto [noted, ended, billed] =
      GENERATE(table<int, int, int>({{40, 100, 40}, {5, 100, 30}, {99, 100, 100}, {40, 111, 111}}));
  const auto state = GENERATE(SlurmState::completed, SlurmState::timeout);
  Case run;
  run.see({Case::row(SlurmState::running, 30)});
  run.controller.silent_from = noon + Seconds{30};
  run.controller.silent_until = noon + Seconds{90};
  run.see({Case::row(state, ended)});
  run.alive_at = noon + Seconds{noted};
  const bool has_finished = state == SlurmState::completed || billed < ended;
  CHECK(run.verdict(ExitNote{}).status.state ==
        (has_finished ? JobState::completed : JobState::timeout));
  CHECK(run.last_reading().seconds == billed);
}

TEST_CASE("A run in doubt that is requeued or preempted is billed only up to the restart") {
  Case it{[&](JobRequest& request, auto&) { request.preemptible = true; }};
  it.see({Case::row(SlurmState::running, 10)});
  it.restart_controller();
  it.see({Case::row(GENERATE(SlurmState::requeued, SlurmState::preempted), 60)});
  CHECK(it.last_reading().seconds == 10);
}

TEST_CASE("A task that is cancelled in the queue after a requeue still shows its start") {
  Case it;
  it.see({Case::row(SlurmState::running, 10)});
  SlurmJob row = Case::row(SlurmState::pending, 0);
  row.restart = 1;
  row.state = SlurmState::cancelled;
  row.end = noon + Seconds{20};
  it.see({row});
  const Status status = it.verdict(ExitNote{143, true}).status;
  CHECK(status.state == JobState::cancelled);
  CHECK(status.started_at == noon);
}

TEST_CASE("A requeued task that has left the queue is looked for in accounting") {
  Case it;
  it.controller.has_accounting = true;
  it.see({Case::row(SlurmState::requeued, 10)});
  it.see({});
  CHECK(it.task().runs().back().restart() == 1);
  CHECK(it.task().runs().back().awaits_record());
}

TEST_CASE("A failed prolog is not taken for a start, though the claims are gone") {
  Case it;
  it.controller.has_prolog = true;
  it.see({Case::row(SlurmState::requeued, 2)});
  SlurmJob again = Case::row(SlurmState::failed, 1, exit_claim_unwritable);
  again.restart = 1;
  again.start = noon + Seconds{10};
  again.end = noon + Seconds{11};
  it.see({again});
  CHECK(judge(it.job, it.task(), {.intact = false}, it.controller).kind == Kind::never_started);
}

TEST_CASE("A run that was found launched is billed, though Slurm goes on showing its prolog") {
  Case it;
  it.controller.has_prolog = true;
  const auto see_in_prolog = [&](std::int64_t seconds) {
    SlurmJob row = Case::row(SlurmState::running, seconds);
    row.preparing = true;
    it.see({row});
  };
  see_in_prolog(10);
  it.task().runs().back().leave_prolog(true);
  see_in_prolog(99);
  it.see({Case::row(SlurmState::completed, 100)});
  it.verdict(ExitNote{});
  CHECK(it.last_reading().seconds == 90);
}

TEST_CASE("A run that a restored journal finds in Slurm is not billed on the controller's word") {
  const bool is_restored = GENERATE(false, true);
  Case it{[&](auto&, std::vector<Attempt>& attempts) {
    if (is_restored) attempts.clear();
  }};
  it.see({Case::row(SlurmState::running, 60)});
  CHECK(it.task().runs().back().is_in_doubt(it.controller) == is_restored);
  it.see({Case::row(SlurmState::timeout, 120)});
  it.verdict(ExitNote{});
  CHECK(it.last_reading().seconds == (is_restored ? 0 : 120));
}

TEST_CASE("Only a task's first few runs are free for being requeued at once") {
  const std::int64_t restart = GENERATE(failed_launches_max + 0, failed_launches_max + 1);
  Run run = Run::first_seen({.restart = restart}, noon, Prolog::running, 0);
  run.take_record(Case::row(SlurmState::requeued, 4), noon, {});
  CHECK(run.is_excused() == (restart == failed_launches_max));
}

TEST_CASE("A job that version 0.1.0 submitted is not ended for what it was submitted with") {
  const bool is_todays = GENERATE(false, true);
  Case it{[&](auto&, std::vector<Attempt>& attempts) { attempts[0].has_current_form = is_todays; }};
  SlurmJob row = Case::row(SlurmState::running, 10);
  row.demand.*GENERATE(&Demand::siblings, &Demand::extras) = "other";
  it.see({row});
  CHECK((it.job.stop() != nullptr) == is_todays);
}

TEST_CASE("A run that gave up is free only for the moments that a wrapper needs") {
  const std::int64_t seconds = GENERATE(5, 6, 50);
  Case it;
  it.see({Case::row(SlurmState::failed, seconds, exit_claim_unwritable)});
  REQUIRE(it.verdict(std::nullopt, false).kind == Kind::never_started);
  SlurmJob next = Case::row(SlurmState::completed, 20);
  next.token = make_token(digest, 2, "x");
  next.id = next.job = SlurmJobId{6};
  it.see({next});
  it.task().end({.state = JobState::completed});
  std::int64_t billed = 0;
  for (const Reading& each : take_readings(it.job, 0, it.task(), it.controller, std::nullopt))
    billed += each.seconds;
  CHECK(billed == (seconds == 5 ? 20 : 20 + seconds));
}

TEST_CASE("A run that ends in its grace time has finished only if nothing told it to stop") {
  const Grace grace = GENERATE(Grace::unsignalled, Grace::signalled);
  const bool seen = GENERATE(false, true);
  Case it;
  SlurmJob row = Case::row(SlurmState::running, 10);
  row.grace = grace;
  if (seen) it.see({row});
  row = Case::row(GENERATE(SlurmState::completed, SlurmState::preempted), 20);
  row.grace = Grace::unsignalled;
  it.see({row});
  const bool finished = seen && grace == Grace::unsignalled;
  CHECK(it.verdict(ExitNote{}).status.state == (finished ? JobState::completed : JobState::failed));
  CHECK(it.last_reading().seconds == (finished ? 20 : 0));
}

TEST_CASE("A job that gains what is not sold is cancelled") {
  Case it{[&](auto&, std::vector<Attempt>& attempts) { attempts[0].has_current_form = true; }};
  it.controller.rewrites_jobs = GENERATE(false, true);
  const auto part = GENERATE(&Demand::gpu_shares, &Demand::extras, &Demand::siblings);
  SlurmJob row = Case::row(SlurmState::pending, 0);
  row.demand.*part = "x:1";
  const bool is_the_sites_own = it.controller.rewrites_jobs && part == &Demand::extras;
  CHECK(it.see({row}).empty() == is_the_sites_own);
}

TEST_CASE("A run that is given a GPU without a price is cancelled, and free") {
  const bool priced = GENERATE(false, true);
  Case it{[&](JobRequest& request, auto&) {
    if (priced) request.prices.gpu_hour["t4"] = {};
  }};
  SlurmJob row = Case::row(SlurmState::running, 1);
  row.allocation.gpus["t4"] = 1;
  CHECK(it.see({row}).empty() == priced);
  CHECK(it.last_reading().seconds == (priced ? 1 : 0));
}

TEST_CASE("A token's seal holds for one site, one user and one attempt") {
  const SecretKey key = SecretKey::from_seed("site");
  const std::string own = sealed(token, "acme", key);
  CHECK(parse_token(own)->digest == digest);
  CHECK(has_seal(own, "acme", key));
  CHECK_FALSE(has_seal(own, "bolt", key));
  CHECK_FALSE(has_seal(own, "acme", SecretKey::from_seed("other")));
  CHECK_FALSE(has_seal(make_token(digest, 2, "x") + own.substr(own.rfind('.')), "acme", key));
}

TEST_CASE("A record is a job's own only with its user, and a token that is journaled or sealed") {
  const Case it;
  const Site site{.key = SecretKey::from_seed("site")};
  SlurmJob row = Case::row(SlurmState::running, 1);
  CHECK(is_record_of(it.job, row, site));
  row.token = make_token(digest, 2, "made.up");
  CHECK_FALSE(is_record_of(it.job, row, site));
  row.token = sealed(row.token, "acme", site.key);
  CHECK(is_record_of(it.job, row, site));
  row.token = token;
  row.user = "another";
  CHECK_FALSE(is_record_of(it.job, row, site));
}

SCENARIO("After a crash of the controller, its word is not enough") {
  Case it;
  it.see({Case::row(SlurmState::running, 10)});
  it.restart_controller();

  WHEN("it has forgotten the run") {
    it.see({});
    THEN("the note gives the result, and without one the task is lost") {
      CHECK(it.verdict(ExitNote{3}).status.exit_code == 3);
      CHECK(it.verdict(std::nullopt).kind == Kind::needs_note);
      CHECK(it.verdict(ExitNote{143, true}).status.state == JobState::lost);
      CHECK(it.last_reading().seconds == 10);
    }
    THEN("a task that nobody claimed is run again") {
      CHECK(it.verdict(std::nullopt, false).kind == Kind::never_started);
    }
  }
  WHEN("it takes another job's end for this one's") {
    it.see({Case::row(SlurmState::completed, 20)});
    THEN("that is no success") {
      CHECK(it.verdict(ExitNote{143, true}).status.state == JobState::lost);
    }
  }
  WHEN("it is killed again after it has ended a run that was never found alive") {
    const bool seen_meanwhile = GENERATE(true, false);
    if (seen_meanwhile) it.see({Case::row(SlurmState::running, 20)});
    it.controller.started = noon + Seconds{40};
    it.see({Case::row(SlurmState::cancelled, 30)});
    THEN("the charge stops at the first crash") { CHECK(it.last_reading().seconds == 10); }
  }
  WHEN("it shows the run with no process behind it") {
    for (const std::int64_t seconds : {20, 85}) {
      CHECK(it.see({Case::row(SlurmState::running, seconds)}).empty());
      learn_presence(it.task().runs()[0], false, it.controller, Seconds{60});
    }
    THEN("the run is cancelled, and billed only up to the crash") {
      CHECK(it.see({Case::row(SlurmState::running, 86)}).size() == 1);
      it.see({Case::row(SlurmState::cancelled, 87)});
      CHECK(it.verdict(ExitNote{0}).status.state == JobState::completed);
      const Reading reading = it.last_reading();
      CHECK(reading.seconds == 10);
      CHECK(reading.relief == Relief::process_gone);
    }
  }
}

TEST_CASE("A script that erases its claim gets no second, free run") {
  Case it;
  it.see({Case::row(SlurmState::running, 100)});
  it.see({Case::row(SlurmState::failed, 110, GENERATE(1, exit_claim_lost, exit_claim_unwritable))});
  CHECK(it.verdict(std::nullopt, false).kind == Kind::needs_fence);
  CHECK(it.last_reading().seconds == 110);
}

TEST_CASE("Nor does one that erases its claim and ends at once") {
  Case it;
  it.see({Case::row(SlurmState::failed, 3, 7)});
  CHECK(it.verdict(std::nullopt, false).status.exit_code == 7);
  it.restart_controller();
  CHECK(it.verdict(std::nullopt, false).kind == Kind::never_started);
}

TEST_CASE("A run that is cancelled with no claim is tried again only where its id may be reused") {
  const std::int64_t seconds = GENERATE(0, 10, 11);
  const bool just_restarted = GENERATE(false, true);
  const bool would_requeue = GENERATE(false, true);
  Case it{[&](auto&, std::vector<Attempt>& attempts) {
    attempts[0].requeues_failed_launch = would_requeue;
  }};
  if (just_restarted) it.controller.in_charge_since = noon - Seconds{30};
  it.see({Case::row(SlurmState::cancelled, seconds)});
  CHECK(it.verdict(std::nullopt, false).kind == (seconds <= 10 && just_restarted && !would_requeue
                                                     ? Kind::never_started
                                                     : Kind::needs_fence));
  CHECK(it.verdict(std::nullopt).status.state == JobState::cancelled);
}

TEST_CASE("An attempt that was replaced is cancelled when its owner requeues it") {
  Case it{[&](auto&, std::vector<Attempt>& attempts) {
    attempts[0].state = Attempt::Superseded{SlurmJobId{5}};
  }};
  SlurmJob row = Case::row(GENERATE(SlurmState::pending, SlurmState::running), 0);
  row.restart = 1;
  CHECK(it.see({row}).size() == 1);
}

TEST_CASE("An array's task that leaves the queue is cancelled, unless the controller crashed") {
  Case it{[&](JobRequest& request, auto&) { request.spec.array = Array{"0"}; }};
  it.see({Case::row(SlurmState::pending, 0)});
  const bool crashed = GENERATE(false, true);
  if (crashed) it.restart_controller();
  it.see({});
  CHECK(it.verdict(std::nullopt, false).kind ==
        (crashed ? Kind::never_started : Kind::needs_fence));
}

TEST_CASE("A job that grows is cancelled, unless the site's own plugin made it so") {
  Case it;
  it.controller.rewrites_jobs = GENERATE(false, true);
  SlurmJob row = Case::row(SlurmState::pending, 0);
  row.demand.minutes = 10;
  CHECK(it.see({row}).empty() == it.controller.rewrites_jobs);
  row.demand.gpus = 1;
  CHECK(it.see({row}).size() == 1);
  CHECK(it.job.stop()->state == JobState::cancelled);
}

TEST_CASE("A run that shrinks pays for what it held before") {
  Case it;
  SlurmJob row = Case::row(SlurmState::running, 50);
  it.see({row});
  row.allocation.cpus = 1;
  it.see({row});
  it.see({Case::row(SlurmState::completed, 60)});
  const Reading reading = it.last_reading();
  CHECK(held_for(reading.stretches, reading.seconds).cpu_seconds == 110);
}

TEST_CASE("Whatever Slurm shows, in any order and across restarts of the daemon, a job holds") {
  REQUIRE(rc::check(
      "each run closes once, within the walltime, and a final state is the last word", [] {
        const auto below = [](std::int64_t bound) {
          return *rc::gen::resize(100, rc::gen::inRange<std::int64_t>(0, bound));
        };
        Case it;
        std::map<std::int64_t, int> closings;
        int final_reports = 0;
        const auto views = below(30);
        for (std::int64_t view = 0; view < views; ++view) {
          std::vector<SlurmJob> rows;
          const auto count = below(3);
          for (std::int64_t each = 0; each < count; ++each) {
            SlurmJob& row =
                rows.emplace_back(Case::row(static_cast<SlurmState>(below(14)), below(200)));
            row.token = make_token(digest, 1 + below(2), "x");
            row.restart = below(3);
            if (row.start) row.start = noon - Seconds{row.restart};
          }
          if (below(10) == 0) it.restart_controller();
          if (below(10) == 0) it.task() = from_json<Task>(to_json(it.task())).value();
          it.see(rows);
          if (!it.task().outcome() && it.task().is_quiet()) {
            const Verdict verdict = it.verdict(ExitNote{below(3), below(2) == 0}, below(4) > 0);
            RC_ASSERT(verdict.kind == Kind::never_started || is_final(verdict.status.state));
            if (verdict.kind == Kind::ended) it.task().end(verdict.status);
          }
          for (const Reading& reading :
               take_readings(it.job, 0, it.task(), it.controller, Seconds{5})) {
            RC_ASSERT(final_reports == 0 && closings[reading.run] == 0);
            RC_ASSERT(reading.seconds >= 0 && reading.seconds <= walltime_seconds(it.job));
            closings[reading.run] += reading.last ? 1 : 0;
          }
          for (const StatusReport& report : take_reports(it.job, it.controller, noon)) {
            RC_ASSERT(final_reports == 0);
            final_reports += is_final(report.status.state) ? 1 : 0;
          }
        }
        RC_ASSERT(final_reports == (it.task().outcome() ? 1 : 0));
        if (final_reports == 0) return;
        RC_ASSERT(std::ranges::all_of(closings, [](const auto& run) { return run.second == 1; }));
      }));
}

}  // namespace spillway::test

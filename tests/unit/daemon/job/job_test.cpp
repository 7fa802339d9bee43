// How a job's runs are followed, and how it ends.
#include <rapidcheck.h>

#include "daemon/job/presence.hpp"
#include "daemon/job/tenant_status.hpp"
#include "daemon/monitor/queue_poller.hpp"
#include "tests/unit/daemon/job/case.hpp"

namespace spillway::test {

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

TEST_CASE("A wrapper's cancel at a limit that was raised is a timeout, also after a prolog") {
  const auto [seconds, state] =
      GENERATE(table<int, JobState>({{125, JobState::timeout}, {119, JobState::cancelled}}));
  Case it{[](auto&, std::vector<Attempt>& attempts) { attempts.back().former_minutes = {1}; }};
  SlurmJob in_prolog = Case::row(SlurmState::running, 30);
  in_prolog.preparing = true;
  it.see({in_prolog});
  it.see({Case::row(SlurmState::cancelled, seconds)});
  CHECK(it.verdict(ExitNote{143, true}).status.state == state);
}

TEST_CASE("Our cancel at the time limit is a timeout, also if a requeue came just before it") {
  Case it;
  CHECK(it.see({Case::row(SlurmState::running, 121)}).size() == 1);
  SlurmJob row = Case::row(SlurmState::pending, 0);
  row.restart = 1;
  row.state = SlurmState::cancelled;
  row.end = noon + Seconds{122};
  it.see({row});
  CHECK(it.verdict(ExitNote{143, true}).status.state == JobState::timeout);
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
  const bool had_step = GENERATE(false, true);
  row.is_stepless = !had_step;
  it.see({row});
  row.grace = grace;
  row.is_stepless = grace == Grace::unsignalled;
  if (seen) it.see({row});
  row = Case::row(GENERATE(SlurmState::completed, SlurmState::preempted), 20);
  row.grace = Grace::unsignalled;
  it.see({row});
  const bool finished = seen && !had_step && grace == Grace::unsignalled;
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

TEST_CASE("A task that Slurm lost before any view showed it counts as started") {
  Case it;
  it.see({});
  REQUIRE_FALSE(has_started(it.job));
  it.task().end({.state = JobState::lost});
  CHECK(has_started(it.job));
}

TEST_CASE("Of the attempts that a restored journal lacks, the live one is the last") {
  const auto attempt = [](std::uint32_t number, SlurmState state) {
    SlurmJob row = Case::row(state, 0);
    row.token = make_token(digest, number, "x");
    row.id = row.job = SlurmJobId{10 + number};
    return row;
  };
  std::vector rows{attempt(GENERATE(2U, 4U), SlurmState::cancelled),
                   attempt(3, SlurmState::pending)};
  if (GENERATE(false, true)) std::ranges::reverse(rows);
  Case it;
  it.see(rows);
  CHECK(it.job.attempts().back().slurm_job() == SlurmJobId{13});
}

TEST_CASE("A free run's charge comes back, also where an earlier attempt has no sure end") {
  Case it;
  it.see({Case::row(SlurmState::running, 2)});
  it.restart_controller();
  const SlurmJob ghost = Case::row(SlurmState::cancelled, 2);
  SlurmJob next = Case::row(SlurmState::running, 40);
  next.token = make_token(digest, 2, "x");
  next.id = next.job = SlurmJobId{6};
  it.see({ghost, next});
  it.task().runs().back().vouch_under(it.controller);
  it.see({ghost, next});
  REQUIRE(take_readings(it.job, 0, it.task(), it.controller, Seconds{10}).at(0).seconds == 40);
  next.state = SlurmState::node_failed;
  it.see({ghost, next});
  const Reading last = it.last_reading();
  CHECK(last.seconds == 2);
  CHECK(last.exact);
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

// The time of a run that is free: prologs, hangs of the workspace and a controller's silence.
#include "daemon/job/presence.hpp"
#include "tests/unit/daemon/job/case.hpp"

namespace spillway::test {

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

TEST_CASE("A node that did not tell of a prolog is asked again, and its next word counts") {
  Case it{[&](JobRequest& request, auto&) { request.spec.resources.minutes = 60; }};
  it.controller.has_prolog = true;
  it.controller.hidden_prolog_seconds = 30;
  const auto node_says = [&](Presence presence, std::int64_t second) {
    it.see({Case::row(SlurmState::running, second)});
    learn_from_view_of_nodes(it.job, {}, second);
    Run& run = it.task().runs().back();
    if (needs_probe(run, it.controller))
      learn_from_node(run, {presence, second, second + 1, 0}, it.controller, Seconds{60});
  };
  const auto billed_with_claim_at = [&](std::int64_t second) {
    it.see({Case::row(SlurmState::completed, 100)});
    it.made_at = noon + Seconds{second};
    it.verdict(ExitNote{});
    return it.last_reading().seconds;
  };
  node_says(Presence::unknown, 0);
  SECTION("so a forged claim frees nothing after the step was found") {
    node_says(Presence::alive, 2);
    CHECK(billed_with_claim_at(90) == 98);
  }
  SECTION("and a long prolog is free to its end") {
    for (std::int64_t second = 1; second < 60; ++second) node_says(Presence::gone, second);
    node_says(Presence::alive, 60);
    CHECK(billed_with_claim_at(59) == 41);
  }
  SECTION("also if the node misses a question between two slow views") {
    for (std::int64_t second = 5; second <= 60; second += 5)
      node_says(second == 20 ? Presence::unknown : Presence::gone, second);
    node_says(Presence::alive, 62);
    CHECK(billed_with_claim_at(62) == 38);
  }
  SECTION("but if it never tells, a claim frees what Slurm allows for a prolog") {
    for (std::int64_t second = 1; second < 60; ++second) node_says(Presence::unknown, second);
    CHECK(billed_with_claim_at(90) == 70);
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

}  // namespace spillway::test

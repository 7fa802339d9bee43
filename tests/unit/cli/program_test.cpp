// The real `spillway` against a real ledger.
#include "tests/unit/cli/market.hpp"

namespace spillway::test {
namespace {

using enum JobState;

TEST_CASE_METHOD(TestMarket, "Every command has help with an example") {
  for (const std::string command :
       {"", "submit", "jobs", "show", "cancel", "wait", "logs", "offers", "balance", "usage export",
        "usage verify", "key new", "ledger add-site", "ledger add-tenant", "ledger credit",
        "ledger balances"}) {
    CHECK(has(out("spillway " + command + " --help"), "Example:\n  spillway " + command));
  }
  CHECK(out("spillway --version") == "spillway " SPILLWAY_VERSION "\n");
}

TEST_CASE_METHOD(TestMarket, "A mistake is named on standard error, and posts nothing") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"spillway jbos", "did you mean 'jobs'"},
      {"spillway show", "ID is required"},
      {"SPILLWAY_LEDGER= spillway jobs", "set SPILLWAY_LEDGER"},
      {"SPILLWAY_KEY= spillway jobs", "set SPILLWAY_KEY"},
      {"spillway jobs >/dev/full", "cannot write to standard output"},
      {"spillway jobs >&-", "standard output is closed"},
      {"spillway key new acme.key", "already exists"},
      {"touch b.pub; spillway key new b || test -e b", "b.pub already exists"},
      {"spillway submit none.sh", "cannot read none.sh"},
      {"spillway submit </dev/zero", "larger than the limit"},
      {"spillway submit --key admin.key --wrap ls", "only a tenant"},
      {"spillway submit -p gpu --wrap ls", "-p batch"},
      {"spillway submit --site '' --wrap ls", "--site cannot be ''"},
      {"spillway submit --expires 7 --wrap ls", "--expires: '7' is not a duration"},
      {"spillway submit --ceiling 0.01 --wrap ls", "could cost 0.060000 USD"},
      {"spillway submit --ceiling 101 --wrap ls", "100.000000"},
      {"spillway hold 1_2", "for a whole array"},
      {"spillway usage export --format xml", "use jws or csv"},
  };
  for (const auto& [command, message] : cases) {
    const std::string said = refusal(command);
    CAPTURE(command, said);
    CHECK(has(said, message));
  }
  CHECK(out("spillway jobs --json") == "[]\n");
}

TEST_CASE_METHOD(TestMarket, "Submit prints only the id, and holds the ceiling") {
  const Outcome posted =
      run("printf '#!/bin/sh\\n#SBATCH -c2 -A x\\n' | spillway submit -t10 "
          "--project p --expires 1h - --json");
  CHECK(posted.out == "1\n");
  CHECK(has(posted.err, "standard input:2: --account is ignored"));
  const ledger::Job first = job("1");
  CHECK(first.ceiling == Money{1'200'000});
  CHECK(first.project == "p");
  CHECK(std::chrono::round<std::chrono::hours>(first.expires_at - first.posted_at).count() == 1);
  CHECK(ok(from_json<ledger::Balance>(out("spillway balance --json"))).held == first.ceiling);
  CHECK(run("spillway submit -Q -A x --wrap ls").err.empty());
  CHECK(has(refusal("spillway submit --wrap ls >/dev/full"), "job 3 was posted"));
  CHECK(ok(from_json<std::vector<ledger::Job>>(out("spillway jobs --json"))).size() == 3);
}

TEST_CASE_METHOD(TestMarket, "A dry run shows the highest cost, and needs no key") {
  CHECK(has(out("SPILLWAY_KEY= spillway submit --dry-run -a 0-9 --wrap ls"), "0.600000 USD"));
  CHECK(has(out("spillway submit --test-only --json --wrap ls"), R"("ceiling": "0.060000")"));
  CHECK(out("spillway jobs --json") == "[]\n");
}

TEST_CASE_METHOD(TestMarket, "A request id returns the first job, even at new prices") {
  CHECK(out("spillway submit --request-id 'a&b' --wrap ls") == "1\n");
  publish(Money{999'000'000'000});
  CHECK(out("spillway submit --wrap=ls --request-id='a&b'") == "1\n");
  for (const std::string change :
       {"-t2", "--wrap pwd", "--project p", "--site hilltop", "--ceiling 5"}) {
    CHECK(
        has(refusal("spillway submit --request-id 'a&b' --wrap ls " + change), "belongs to job 1"));
  }
}

TEST_CASE_METHOD(TestMarket, "A credit with a reference is booked once") {
  const std::string credit = "spillway ledger credit acme 5 --reference r --key admin.key";
  out(credit);
  CHECK(has(out(credit), "105.000000 USD"));
  CHECK(has(out("spillway ledger balances --key admin.key"), "The books balance"));
}

TEST_CASE_METHOD(TestMarket, "Waiting outlasts a ledger's restart, and gives the exit code") {
  Shell waiting = start("exec spillway submit -Q --wait --wrap ls");
  waiting.await(".out", "1\n");
  kill_ledger();
  waiting.await(".err", "trying again");
  start_ledger();
  report("1", {.state = failed, .reason = "it broke", .exit_code = 7});
  const Outcome outcome = waiting.finish();
  CHECK(outcome.status == 7);
  CHECK(outcome.out == "1\n");
  CHECK(std::ranges::count(outcome.err, '\n') == 2);
  CHECK(has(outcome.err, "job 1 ended as failed, with exit code 7: it broke"));
  CHECK(run("spillway wait 1").status == 7);
}

TEST_CASE_METHOD(TestMarket, "A reason is shown with its code") {
  out("spillway submit --wrap ls");
  report("1", status_with(failed, {ReasonCode::out_of_memory, "it took too much"}));
  const std::string shown = out("spillway show 1");
  const std::size_t timeline = shown.find("TIME");
  CHECK(has(shown.substr(0, timeline), "it took too much [out_of_memory]\n"));
  CHECK(has(shown.substr(timeline), "it took too much [out_of_memory]\n"));
  CHECK(has(out("spillway show 1 --json"), R"("reason_code": "out_of_memory")"));
}

TEST_CASE_METHOD(TestMarket, "Cancel goes on past a job that it cannot cancel") {
  out("spillway submit --wrap ls");
  const Outcome outcome = run("spillway cancel 9 1");
  CHECK(outcome.status == 1);
  CHECK(has(outcome.err, "cannot cancel job 9"));
  CHECK(job("1").cancel_requested);
}

TEST_CASE_METHOD(TestMarket, "Logs arrive byte for byte, each on its own stream") {
  out("spillway submit --wrap ls");
  CHECK(has(run("spillway logs 1").err, "the job is posted"));
  report("1", {.state = running});
  Shell following = start("exec spillway logs -f 1");
  const std::string first{"\x1b[1m\0\xff\n", 7};
  send_log("1", {.data = {first}});
  following.await(".out", first);

  report("1", {.state = completed, .exit_code = 0});
  Shell late = start("exec spillway logs 1");
  late.await(".out", first);
  const std::string rest(limits::log_chunk_bytes, 'x');
  send_log("1", {.offset = 7, .data = {rest}, .complete = true});
  send_log("1", {.stream = Stream::err, .data = {"oops\n"}, .complete = true});
  for (const Outcome& outcome : {following.finish(), late.finish(), run("spillway logs 1")}) {
    CHECK(outcome.status == 0);
    CHECK((outcome.out == first + rest));
    CHECK(outcome.err == "oops\n");
  }
}

TEST_CASE_METHOD(TestMarket, "An array is shown whole, and by task") {
  out("spillway submit -a 1-1000 --wrap ls");
  const Status broken{.state = failed, .reason = "bad\x1b[2J", .exit_code = 2};
  report("1", {.state = running}, {{7, broken}, {1000, broken}});
  send_log("1", {.task = 7, .data = {"seven\n"}, .complete = true});
  send_log("1", {.task = 7, .stream = Stream::err, .complete = true});
  CHECK(has(out("spillway show 1"), "7,1000\n"));
  CHECK(has(out("spillway show 1 --json"), R"("task": 1000)"));
  CHECK(has(out("spillway show 1_1000"), "bad\\x1b[2J"));
  CHECK(ok(from_json<ledger::Task>(out("spillway show 1_7 --json"))).status.status.exit_code == 2);
  CHECK(out("spillway logs 1_7") == "seven\n");
  CHECK(has(refusal("spillway logs 1"), "such as 1_1"));
  CHECK(has(refusal("spillway show 1_0"), "has no task 0"));
}

TEST_CASE_METHOD(TestMarket, "Exported usage verifies offline") {
  out("spillway submit -J =1+1 --wrap ls && spillway submit --wrap ls");
  charge("1", 10);
  charge("2", 20);
  CHECK(has(out("spillway usage export --format csv"), ",'=1+1,"));
  out("spillway usage export --format jws --site hilltop > usage.jws");
  kill_ledger();
  CHECK(has(out("spillway usage verify - --key site.key.pub < usage.jws"), "0.030000\n"));
  CHECK(has(refusal("sed 1d usage.jws | spillway usage verify - --key site.key.pub"),
            "line 1 (seq 2)"));
  CHECK(has(refusal("spillway usage verify usage.jws --key acme.key.pub"), "line 1 (seq 1)"));
}

}  // namespace
}  // namespace spillway::test

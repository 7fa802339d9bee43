#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {

TEST_CASE_METHOD(World, "A name and a key each belong to one party") {
  CHECK(reason_of(books->add_party(acme)) == "success");
  const PublicKey fresh = key_of("new").public_key();
  CHECK(reason_of(books->add_party({Role::tenant, "acme", fresh})) == "conflict");
  CHECK(reason_of(books->add_party({Role::site, "acme", acme.key})) == "conflict");
  CHECK(reason_of(books->add_party({Role::tenant, "new", acme.key})) == "conflict");
  CHECK(reason_of(books->add_party({Role::tenant, "new", admin.key})) == "conflict");
  CHECK(reason_of(books->add_party({Role::admin, "new", fresh})) == "invalid");
  CHECK(reason_of(books->add_party({Role::tenant, "../new", fresh})) == "invalid");
  CHECK(reason_of(Books::open(store, clock, {.admin_key = acme.key})) == "conflict");
}

TEST_CASE_METHOD(World, "The books keep their id and currency for good") {
  const std::string id = books->id();
  restart();
  CHECK(books->id() == id);
  CHECK(has(why(Books::open(store, clock, {admin.key, "EUR"})), "kept in USD"));
}

TEST_CASE_METHOD(World, "A payment is credited once") {
  CHECK(ok(books->credit({"acme", units(5), "wire 7"})).available == units(105));
  CHECK(ok(books->credit({"acme", units(5), "wire 7"})).available == units(105));
  CHECK(reason_of(books->credit({"acme", units(6), "wire 7"})) == "conflict");
  CHECK(ok(books->credit({"acme", units(5), "WIRE 7"})).available == units(105));
  CHECK(reason_of(books->credit({"bolt", units(5), "wire 7"})) == "conflict");
  CHECK(reason_of(books->credit({"acme", units(-5), "wire 8"})) == "invalid");
  CHECK(reason_of(books->credit({"acme", units(5), ""})) == "invalid");
  CHECK(reason_of(books->credit({"hilltop", units(5), "wire 8"})) == "not_found");
}

TEST_CASE_METHOD(World, "All deposits together stay within the largest amount") {
  ok(books->credit({"acme", money_max - units(200), "all"}));
  CHECK(reason_of(books->credit({"bolt", Money{1}, "more"})) == "too_large");
  CHECK(ok(books->trial_balance()).deposits == money_max);
}

TEST_CASE_METHOD(World, "An offering must be the caller's, in the ledger's currency, and sane") {
  CHECK(reason_of(books->publish("valley", offering_at("hilltop"))) == "invalid");
  Offering offering = offering_at("valley");
  SECTION("currency") { offering.currency = "EUR"; }
  SECTION("figures") { offering.partitions[0].shapes[0].core_cpus = 0; }
  CHECK(reason_of(books->publish("valley", offering)) == "invalid");
  CHECK(ok(books->offers("")).items.size() == 1);
}

TEST_CASE_METHOD(World, "Posting holds the ceiling in escrow") {
  const Job job = posted();
  CHECK(job.id == "1");
  CHECK(job.status.state == JobState::posted);
  CHECK(job.held == units(10));
  CHECK_FALSE(job.cost);
  CHECK(balance().available == units(90));
  CHECK(balance().held == units(10));
}

TEST_CASE_METHOD(World, "A request that does not fit is refused, and leaves no trace") {
  const auto refusal = [&](auto change) {
    JobRequest asked = request("r");
    change(asked);
    return reason_of(books->post("acme", sign_request(asked, key_of("acme"))));
  };
  CHECK(refusal([](auto& asked) { asked.ledger = "another"; }) == "invalid");
  CHECK(refusal([](auto& asked) { asked.tenant = "bolt"; }) == "invalid");
  CHECK(refusal([](auto& asked) { asked.currency = "EUR"; }) == "invalid");
  CHECK(refusal([&](auto& asked) { asked.expires_at = clock.now(); }) == "invalid");
  CHECK(refusal([&](auto& asked) { asked.expires_at = clock.now() + 90 * 24h + 1s; }) == "invalid");
  CHECK(refusal([](auto& asked) { asked.site = "valley"; }) == "not_offered");
  CHECK(refusal([](auto& asked) { asked.prices = {}; }) == "not_offered");
  CHECK(refusal([](auto& asked) { asked.ceiling = units(9); }) == "not_offered");
  CHECK(refusal([](auto& asked) { asked.ceiling = units(101); }) == "insufficient_credit");
  CHECK(reason_of(books->post("acme", sign_request(request("r"), key_of("bolt")))) == "invalid");
  CHECK(has(why(post(request("r", "1-11"))), "110.000000 USD, but the available credit is 100.0"));
  CHECK(balance().available == units(100));
  CHECK(news().empty());
}

TEST_CASE_METHOD(World, "A repeated request id returns the first job, whatever has changed since") {
  JobRequest first = request("r", "1-10");
  first.intent = "as typed";
  const Job job = ok(post(first));
  ok(books->publish("hilltop", {.site = "hilltop", .currency = "USD"}));
  clock.advance(40 * 24h);

  CHECK(ok(post(request("r", "1-10"))).request == job.request);
  JobRequest other = request("r");
  CHECK(reason_of(post(other)) == "conflict");
  other.intent = first.intent;
  CHECK(ok(post(other)).request == job.request);
  other = request("r", "1-10");
  other.site = "valley";
  CHECK(reason_of(post(other)) == "conflict");
  CHECK(balance().held == units(100));
  CHECK(ok(books->job_by_request_id("acme", "r"))->id == job.id);
  CHECK_FALSE(ok(books->job_by_request_id("bolt", "r")));
}

TEST_CASE_METHOD(World, "Only its tenant, its site and the admin see a job") {
  const Job job = posted();
  for (const Party& viewer : {acme, party(Role::site, "hilltop"), admin}) {
    CHECK(ok(books->job(viewer, job.id)).request == job.request);
    CHECK(ok(books->jobs(viewer, {})).items.size() == 1);
  }
  for (const Party& viewer : {party(Role::tenant, "bolt"), party(Role::site, "valley")}) {
    CHECK(reason_of(books->job(viewer, job.id)) == "not_found");
    CHECK(reason_of(books->tasks(viewer, job.id, "")) == "not_found");
    CHECK(ok(books->jobs(viewer, {})).items.empty());
  }
  CHECK(reason_of(books->cancel("bolt", job.id)) == "not_found");
  CHECK(reason_of(books->log("bolt", {job.id})) == "not_found");
}

TEST_CASE_METHOD(World, "A long timeline keeps its start and its end, and reasons are bounded") {
  const Job job = fetched();
  for (int step = 0; step < 200; ++step) {
    const Status status{JobState::waiting, std::to_string(step), ReasonCode::in_line};
    ok(send({next(job, status), next(job, status)}));
  }
  ok(send({next(job, {JobState::rejected, std::string(5000, 'x'), ReasonCode::slurm_refused})}));
  const auto timeline = seen(job).timeline;
  REQUIRE(timeline.size() == 64);
  CHECK(timeline[0].state == JobState::posted);
  CHECK(timeline[61].reason == "198");
  CHECK(timeline[63].reason == std::string(1024, 'x'));
}

TEST_CASE_METHOD(World, "Each task of an array has its own state and cost") {
  const Job job = fetched("2-6:2");
  const auto tasks = [&] { return ok(books->tasks(acme, job.id, "")).items; };
  const Status done{.state = JobState::completed, .exit_code = 0, .started_at = clock.now()};
  const Status running{.state = JobState::running, .started_at = clock.now()};
  UsageRecord used = record(job, units(3));
  used.task = 2;
  ok(send({next(used), next(job, running, {{2, done}, {4, running}, {5, running}}),
           next(job, running, {{2, running}})}));
  REQUIRE(tasks().size() == 3);
  CHECK(tasks()[0].status == TaskStatus{2, done});
  CHECK(tasks()[0].cost == units(3));
  CHECK(tasks()[1].status == TaskStatus{4, running});
  CHECK(tasks()[2].status == TaskStatus{6, {.state = JobState::pending}});
  CHECK_FALSE(tasks()[2].cost);

  const Status cancelled = status_with(JobState::cancelled, {ReasonCode::cost_ceiling, "why"});
  Status ended = cancelled;
  ended.started_at = clock.now();
  ok(send({next(job, ended)}));
  CHECK(tasks()[0].status.status == done);
  CHECK(tasks()[1].status.status.state == JobState::cancelled);
  CHECK(tasks()[1].status.status.started_at);
  CHECK(tasks()[1].status.status.reason_code == ReasonCode::cost_ceiling);
  CHECK(tasks()[2].status.status == cancelled);
  CHECK(tasks()[2].cost == Money{});
}

TEST_CASE_METHOD(World, "On a full disk a write is unavailable, reads work, and space heals it",
                 "[sqlite]") {
  const Job job = fetched();
  set_state(job, JobState::running);
  const auto allow_pages = [&](const char* pragma) {
    ok(database.read([&]() -> Result<std::int64_t> { return *database.integer(pragma); }));
  };
  allow_pages("PRAGMA max_page_count = 1");  // SQLite raises it to the present size.
  JobRequest large = request("large");
  large.spec.script.data.append(100'000, '#');
  CHECK(reason_of(post(large)) == "unavailable");
  CHECK(reason_of(books->together([&] {
          std::ignore = books->credit({"acme", units(1), "shares the commit"});
          std::ignore = post(large);
        })) == "unavailable");
  CHECK(balance().available == units(90));
  CHECK(seen(job).status.state == JobState::running);

  allow_pages("PRAGMA max_page_count = 1000000");
  CHECK(ok(post(large)).id == "2");
  CHECK(balanced());
}

TEST_CASE_METHOD(World, "A job, its tasks, its timeline and its list carry each reason's code") {
  const Job job = fetched("1-2");
  const auto listed = [&] { return ok(books->jobs(acme, {})).items.at(0).status; };
  const auto second_task = [&] { return ok(books->task(acme, job.id, 2)).status.status; };
  for (const Status& status : {job.status, listed(), second_task()})
    CHECK(status.reason_code == ReasonCode::awaiting_site);

  for (const ReasonCode code : {ReasonCode::priority, ReasonCode::resources})
    ok(send({next(job, status_with(JobState::pending, {code, "the same words"}))}));
  CHECK(listed().reason_code == ReasonCode::resources);
  const Status running{.state = JobState::running, .started_at = clock.now()};
  Status array = running;
  array.waiting_tasks = Explanation{ReasonCode::array_throttle, std::string(5000, 'x')};
  ok(send({next(job, array, {{1, running}})}));
  CHECK(second_task().explanation() ==
        Explanation{ReasonCode::array_throttle, std::string(1024, 'x')});

  clock.advance(std::chrono::days{8});
  ok(books->sweep());
  CHECK(second_task().reason_code == ReasonCode::site_timeout);
  CHECK_FALSE(listed().waiting_tasks);
  std::string codes;
  for (const Event& event : seen(job).timeline)
    codes += std::string{name_of(event.reason_code)} + " ";
  CHECK(codes == "awaiting_site priority resources none site_timeout ");
}

TEST_CASE_METHOD(World, "The site hears once of a task's cancel") {
  const Job job = fetched("1-2");
  const Status running{.state = JobState::running, .started_at = clock.now()};
  ok(send({next(job, running, {{1, running}})}));
  for (const TaskIndex task : {1, 2, 1, 2}) ok(books->cancel_task("acme", job.id, task));
  const auto entries = news();
  REQUIRE(entries.size() == 2);
  CHECK((entries[1].kind == FeedKind::cancel_task && entries[1].task == 2));
}

}  // namespace spillway::ledger

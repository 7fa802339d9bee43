#include "core/crypto/handover.hpp"
#include "core/crypto/jws.hpp"
#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {
namespace {

std::string with(std::string text, std::string_view old, std::string_view replacement) {
  REQUIRE(has(text, old));
  return text.replace(text.find(old), old.size(), replacement);
}

TEST_CASE_METHOD(World,
                 "A report that the ledger cannot read is set aside, and the rest flows on") {
  const Job odd = fetched();
  const Job plain = fetched();
  const std::string new_state =
      with(to_json(next(odd, {.state = JobState::running})), "running", "hibernating");
  const std::string new_kind =
      R"({"number":)" + std::to_string(++reports_made) + R"(,"invoice":"x"})";
  UsageRecord newer = record(odd, units(2));
  newer.period = "2027-01";
  const std::string payload = with(to_json(newer), R"("relief":null)", R"("relief":"flood")");
  const Report new_word{.number = ++reports_made,
                        .usage = sign_jws(Signed::usage, payload, key_of("hilltop"))};
  head = {1, sha256_hex(new_word.usage)};
  const std::string charged = to_json(next(record(plain, units(3))));
  const std::string ended = to_json(next(plain, {.state = JobState::completed}));
  const auto batch =
      ok(from_json<ReportBatch>(R"({"after":0,"reports":[)" + new_state + "," + new_kind + "," +
                                to_json(new_word) + "," + charged + "," + ended + "]}"));
  for (int repeat = 0; repeat < 2; ++repeat) ok(books->report("hilltop", batch));
  restart();

  CHECK(seen(plain).status.state == JobState::completed);
  CHECK(seen(plain).cost == units(3));
  CHECK(ok(books->greet("hilltop")).last_report == reports_made);
  const auto aside = ok(books->set_aside(admin, "")).items;
  REQUIRE(aside.size() == 3);
  CHECK((aside[0].job == odd.id && has(aside[0].cause, "state")));
  CHECK(has(aside[2].cause, "relief"));
  CHECK(seen(odd).timeline.back().reason_code == ReasonCode::other);
  CHECK(ok(books->set_aside(party(Role::site, "valley"), "")).items.empty());
  CHECK(ok(books->usage(admin, {}, "")).items.size() == 2);
}

TEST_CASE_METHOD(
    World, "A version that can read what was set aside settles it, even after the job's end") {
  const Job job = fetched();
  const Report usage = next(record(job, units(4)));
  // As an older version leaves it.
  own_store->run("INSERT INTO records VALUES ('hilltop', 1, 'acme', '2027-01', $1)", usage.usage);
  own_store->run("INSERT INTO set_aside VALUES (1, 'hilltop', 1, 0, NULL, 'new', $1)",
                 to_json(usage));
  set_state(job, JobState::completed);
  for (int start = 0; start < 2; ++start) restart();
  CHECK(seen(job).cost == units(4));
  CHECK(balance().available == units(96));
  CHECK(ok(books->set_aside(admin, "")).items.empty());
  CHECK(balanced());
}

TEST_CASE_METHOD(World, "A job is refused if its site lists features, and not one that it needs") {
  Offering offering = offering_at("hilltop");
  posted("1-2");
  offering.features = {"secrets", "teleport"};
  ok(books->publish("hilltop", offering));
  CHECK(ok(books->offers("")).items.at(0).offering.features == offering.features);
  CHECK(has(why(post(request("sweep", "1-2"))), "'arrays', which site 'hilltop' lacks"));
  posted();
}

TEST_CASE_METHOD(World,
                 "Only a site that has pinned the key, and can read it, hears of a handover") {
  Offering offering = offering_at("hilltop");
  offering.tenants = {tenant_mark("hilltop", acme.key)};
  ok(books->publish("hilltop", offering));
  for (const std::string tenant : {"acme", "bolt"})
    ok(books->hand_over(
        sign_handover(key_of(tenant), key_of("next " + tenant).public_key(), clock.now())));
  CHECK(ok(books->feed("hilltop", "")).entries.empty());
  const auto entries = ok(books->feed("hilltop", "", own_features())).entries;
  REQUIRE(entries.size() == 1);
  CHECK((entries[0].tenant == "acme" && entries[0].handovers.size() == 1));
}

TEST_CASE_METHOD(World, "A reason without a code, or with one that is unknown, reads as other") {
  const Job job = fetched();
  const std::string report =
      to_json(next(job, status_with(JobState::waiting, {ReasonCode::held, "why"})));
  const std::string code = R"("reason_code":"held",)";
  SECTION("from an older site") { ok(send({ok(from_json<Report>(with(report, code, "")))})); }
  SECTION("from a newer site") {
    ok(send({ok(from_json<Report>(with(report, "held", "flooded")))}));
  }
  SECTION("as an older ledger has stored it") {
    ok(send({ok(from_json<Report>(report))}));
    own_store->run("UPDATE jobs SET status = replace(status, 'reason_code', 'unknown')");
    own_store->run("UPDATE events SET event = replace(event, 'reason_code', 'unknown')");
  }
  CHECK(seen(job).status.explanation() == Explanation{ReasonCode::other, "why"});
  CHECK(seen(job).timeline.back().reason_code == ReasonCode::other);
}

}  // namespace
}  // namespace spillway::ledger

#include "core/request/amendment.hpp"
#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {
namespace {

struct AmendWorld : World {
  AmendWorld() {
    Offering offering = offering_at("hilltop");
    offering.features = own_features();
    ok(books->publish("hilltop", offering));
    job = ok(post(asked));
    news();
  }

  Amendment terms(std::int64_t number, std::int64_t ceiling) {
    Amendment amendment = terms_of(asked);
    amendment.request = job.request;
    amendment.number = number;
    amendment.expires_at = clock.now() + 1h;
    amendment.resources.minutes = ceiling;
    amendment.ceiling = units(ceiling);
    return amendment;
  }

  Result<Job> propose(const Amendment& amendment, const std::string& signer = "acme") {
    text = sign_amendment(amendment, key_of(signer));
    return books->amend(acme, job.id, text);
  }

  void answer(Explanation refusal = {}) {
    Report report = next(job, seen(job).status);
    report.status.value().verdict = {text, std::move(refusal)};
    ok(send({report}));
  }

  JobRequest asked = request("amended");
  Job job;
  std::string text;
};

}  // namespace

TEST_CASE_METHOD(AmendWorld, "An amendment holds its rise at once, and once") {
  set_state(job, JobState::pending);
  ok(propose(terms(1, 50)));
  ok(books->amend(acme, job.id, text));
  CHECK(balance().held == units(50));
  CHECK(seen(job).ceiling == units(10));
  CHECK(news().back().proposal == text);

  SECTION("and keeps it if the site agrees") {
    answer();
    answer();
    CHECK(seen(job).ceiling == units(50));
    CHECK(balance().held == units(50));
    ok(propose(terms(2, 20)));
    CHECK(balance().held == units(50));
    answer();
    CHECK(balance().held == units(20));
  }
  SECTION("and gives it back if the site refuses") {
    answer({ReasonCode::slurm_refused, "no"});
    CHECK(seen(job).amendment.value().refusal.text == "no");
    CHECK(seen(job).ceiling == units(10));
    CHECK(balance().held == units(10));
  }
  SECTION("or the job ends first") {
    set_state(job, JobState::completed);
    CHECK(seen(job).amendment.value().refusal.code == ReasonCode::too_late);
    CHECK(balance().available == units(100));
  }
  CHECK(balanced());
}

TEST_CASE_METHOD(AmendWorld, "An amendment must be the tenant's next for this very job") {
  const auto refusal = [&](const std::function<void(Amendment&)>& spoil) {
    Amendment amendment = terms(1, 50);
    spoil(amendment);
    return reason_of(propose(amendment));
  };
  CHECK(reason_of(propose(terms(1, 50), "bolt")) == "forbidden");
  CHECK(refusal([](Amendment& each) { each.number = 2; }) == "conflict");
  CHECK(refusal([](Amendment& each) { each.request = sha256_hex("other"); }) == "conflict");
  CHECK(refusal([&](Amendment& each) { each.expires_at = clock.now(); }) == "invalid");
  CHECK(refusal([](Amendment& each) { each.ceiling = units(101); }) == "insufficient_credit");
  CHECK(refusal([](Amendment& each) { each.ceiling = units(49); }) != "success");
  CHECK(refusal([](Amendment& each) { each.prices.cpu_hour = {1}; }) != "success");
  CHECK(balance().held == units(10));
  ok(propose(terms(1, 50)));
  CHECK(has(why(propose(terms(2, 40))), "yet to answer"));
}

TEST_CASE_METHOD(AmendWorld, "A site cannot raise a ceiling by itself") {
  set_state(job, JobState::running);
  text = sign_amendment(terms(1, 50), key_of("hilltop"));
  answer();
  CHECK(seen(job).ceiling == units(10));
  CHECK(balance().held == units(10));
}

TEST_CASE_METHOD(AmendWorld, "A restored ledger takes the amendment from the site's answer") {
  set_state(job, JobState::running);
  auto copy = backup();
  ok(propose(terms(1, 50)));
  restore(copy);
  answer();
  CHECK(seen(job).ceiling == units(50));
  CHECK(balance().held == units(50));
  CHECK(balanced());
}

}  // namespace spillway::ledger

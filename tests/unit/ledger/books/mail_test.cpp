#include "adapters/mail/smtp.hpp"
#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {
namespace {

struct MailWorld : World {
  MailWorld() {
    sends_mail = true;
    restart();
    ok(books->add_address(acme, "Ana@example.org"));
    const std::string body = sent().at(0).body;
    code = body.substr(body.find("confirm ") + 8, 24);
  }

  std::vector<Message> sent() {
    auto messages = ok(books->due_messages());
    for (const Message& each : messages) ok(books->note_sent(each.number));
    return messages;
  }

  Job with_mail(MailWish wish, const std::string& array = {}) {
    const Posting posting{
        sign_request(request("mailed", array), key_of("acme")), {}, std::move(wish)};
    return ok(books->post("acme", OpenedPosting{posting, acme.key}));
  }

  std::string code;
};

}  // namespace

TEST_CASE_METHOD(MailWorld, "An address is confirmed by its own tenant, in time") {
  CHECK(reason_of(books->confirm_address(party(Role::tenant, "bolt"), code)) == "not_found");
  CHECK_FALSE(ok(books->addresses(acme)).at(0).confirmed);
  SECTION("too late") {
    clock.advance(limits::mail_code_life);
    CHECK(reason_of(books->confirm_address(acme, code)) == "not_found");
  }
  SECTION("in time") {
    CHECK(ok(books->confirm_address(acme, code)).address == "ana@example.org");
    ok(books->remove_address(acme, "ana@example.org"));
    CHECK(ok(books->addresses(acme)).empty());
  }
}

TEST_CASE_METHOD(MailWorld, "A tenant cannot have strangers mailed without end") {
  for (std::int64_t codes = 1; codes < limits::mail_codes_per_day; ++codes)
    ok(books->add_address(acme, "stranger@example.org"));
  CHECK(reason_of(books->add_address(acme, "stranger@example.org")) == "too_large");
  CHECK(reason_of(books->add_address(acme, "a@b.org\r\nBcc: c@d.org")) == "invalid");
}

TEST_CASE_METHOD(MailWorld, "Each event that was asked for is told once") {
  ok(books->confirm_address(acme, code));
  const Job job = with_mail({{MailEvent::begin, MailEvent::requeue, MailEvent::fail}});
  for (int runs = 0; runs < 2; ++runs) {
    set_state(job, JobState::running);
    ok(send({next(job, status_with(JobState::pending, {ReasonCode::requeued, "again"}))}));
  }
  const JobState end = GENERATE(JobState::completed, JobState::timeout);
  set_state(job, end);
  const auto messages = sent();
  REQUIRE(messages.size() == (end == JobState::completed ? 2 : 3));
  CHECK(has(messages[0].subject, "began"));
  CHECK(has(messages[1].subject, "was requeued"));
}

TEST_CASE_METHOD(MailWorld, "An array's failure is told, also behind a task that was cancelled") {
  ok(books->confirm_address(acme, code));
  const Job job = with_mail({{MailEvent::fail}}, "1-2");
  const Status cancelled =
      status_with(JobState::cancelled, {ReasonCode::cancelled_by_tenant, "so"});
  ok(send({next(job, cancelled, {{1, cancelled}, {2, {.state = JobState::failed}}})}));
  CHECK(sent().size() == 1);
}

TEST_CASE_METHOD(MailWorld, "A refused message is tried again for a week") {
  ok(books->add_address(acme, "full@example.org"));
  const std::int64_t number = ok(books->due_messages()).at(0).number;
  ok(books->note_refused(number));
  CHECK(ok(books->due_messages()).empty());
  clock.advance(limits::mail_refusal_max);
  CHECK(ok(books->due_messages()).size() == 1);
  ok(books->note_refused(number));
  clock.advance(limits::mail_refusal_max);
  CHECK(ok(books->due_messages()).empty());
}

TEST_CASE_METHOD(MailWorld, "Low credit is told once for each payment, and escrow is no loss") {
  ok(books->confirm_address(acme, code));
  const Job job = fetched("1-10");
  CHECK(sent().empty());
  charge(job, units(91));
  charge(job, units(1));
  CHECK(sent().size() == 1);
  set_state(job, JobState::completed);
  ok(books->credit({"acme", units(2), "second"}));
  charge(fetched(), Money{9'500'000});
  CHECK(has(sent().at(0).subject, "0.500000 USD"));
}

TEST_CASE("A header's text cannot start another header") {
  CHECK(mail::header_text("job 1: plain") == "job 1: plain");
  CHECK(mail::header_text("a\r\nBcc: x") == "=?UTF-8?Q?a=0D=0ABcc=3A=20x?=");
  CHECK(mail::header_text("=?") == "=?UTF-8?Q?=3D=3F?=");
}

}  // namespace spillway::ledger

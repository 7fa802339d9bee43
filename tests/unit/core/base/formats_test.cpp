// Amounts, times, keys, JSON and signed requests.
#include <rapidcheck.h>

#include "core/base/text.hpp"
#include "core/crypto/jws.hpp"
#include "core/job/patterns.hpp"
#include "core/request/request.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {

TEST_CASE("An amount is read exactly or refused, never rounded") {
  CHECK(ok(parse_money("0.02")) == Money{20'000});
  CHECK(ok(parse_money("-1.500000")) == Money{-1'500'000});
  CHECK(to_string(Money{-1}) == "-0.000001");
  CHECK(has(why(parse_money("0.0000001")), "six decimal places"));
  CHECK(has(why(parse_money("1000000000001")), "too large"));
  for (const char* bad : {"", "-", "1.", ".5", "1e3", "1,5", "+1", " 1", "1.2.3", "--1", "NaN"}) {
    CHECK(has(why(parse_money(bad)), "not an amount"));
  }
  REQUIRE(rc::check("every amount survives being printed", [] {
    const Money money{*rc::gen::inRange(-money_max.micros, money_max.micros)};
    RC_ASSERT(parse_money(to_string(money))->micros == money.micros);
  }));
}

TEST_CASE("Times are UTC, and months end where the calendar says") {
  CHECK(to_rfc3339(from_unix(951'782'400)) == "2000-02-29T00:00:00Z");
  CHECK(to_rfc3339(start_of_next_month(ok(parse_rfc3339("2026-12-31T23:59:59Z")))) ==
        "2027-01-01T00:00:00Z");
  for (const char* bad : {"2026-02-30T00:00:00Z", "2026-01-01T00:00:00+01:00", "2026-01-01", ""}) {
    CHECK_FALSE(parse_rfc3339(bad).has_value());
  }
  CHECK(format_duration(Seconds{90'061}) == "1-01:01:01");
  CHECK(ok(parse_duration("7D")) == std::chrono::days{7});
  for (const char* bad : {"5", "m", "-1s", "1.5h", "99999999999999999d"}) {
    CHECK_FALSE(parse_duration(bad).has_value());
  }
}

TEST_CASE("Other people's text cannot forge a line or steer a terminal") {
  CHECK(printable("a\nb\x1b[2J\xc2\x9b é") == R"(a\nb\x1b[2J\u009b é)");
  CHECK(shortened("aé", 2) == "a");
  CHECK_FALSE(check_party_name("../x").has_value());
  CHECK_FALSE(check_party_name("-x").has_value());
}

TEST_CASE("The signature in RFC 8037's appendix verifies") {
  const auto key = ok(PublicKey::from_text("11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"));
  const auto signature = ok(from_base64url(
      "hgyY0il_MGCjP0JzlnLWG1PPOt7-09PGcvMg3AIbQR6dWbhijcNR4ki4iylGjg5BhVsPt9g7sVvpAr_MuM0KAg"));
  const std::string message = "eyJhbGciOiJFZERTQSJ9.RXhhbXBsZSBvZiBFZDI1NTE5IHNpZ25pbmc";
  CHECK(key.verifies(message, signature));
  CHECK_FALSE(key.verifies(message + " ", signature));
}

TEST_CASE("A key file still works after mail or Windows, and the wrong half is named") {
  const SecretKey key = SecretKey::generate();
  std::string mangled = "\xEF\xBB\xBF";
  for (const char each : key.pem()) mangled += each == '\n' ? "\r\n\r\n  " : std::string{each};
  CHECK(ok(SecretKey::from_pem(mangled)).public_key() == key.public_key());
  CHECK(ok(PublicKey::from_pem(key.public_key().pem())) == key.public_key());
  CHECK(has(why(SecretKey::from_pem(key.public_key().pem())), "public key"));
  CHECK(has(why(PublicKey::from_pem(key.pem())), "private key"));
  CHECK_FALSE(PublicKey::from_pem("").has_value());
}

TEST_CASE("A bad JSON field is named by its path") {
  const auto refusal = [](const std::string& resources) {
    return why(from_json<JobSpec>(R"({"script":"","resources":)" + resources + "}",
                                  UnknownFields::refuse));
  };
  CHECK(has(refusal(R"({"nodes":1.5})"), "'resources.nodes' must be a whole number"));
  CHECK(has(refusal(R"({"nodes":9223372036854775808})"), "'resources.nodes'"));
  CHECK(has(refusal(R"({"memory":{"mib":1}})"), "'resources.memory.per' is missing"));
  CHECK(has(refusal(R"({"licenses":"x"})"), "'licenses', which this version does not know"));
  CHECK(has(refusal("1e999"), "out of range"));
  CHECK(has(refusal(std::string(100'000, '[')), "nested"));
}

TEST_CASE("A list of array indexes is expanded within its limits") {
  CHECK(ok(parse_indexes("7,0-10:5,5")) == std::vector<TaskIndex>{0, 5, 7, 10});
  CHECK(format_indexes({0, 1, 2, 5, 7, 8}) == "0-2,5,7-8");
  for (const char* bad : {"", "1,", "5-1", "-1", "1-3:0", "a", "1--3", "0-9223372036854775807"}) {
    CHECK_FALSE(parse_indexes(bad).has_value());
  }
  CHECK(parse_indexes("0-100000").error().reason == Reason::too_large);
}

SCENARIO("A signed request opens only as its tenant wrote it") {
  const SecretKey key = SecretKey::generate();
  JobRequest request{.site = "hilltop",
                     .tenant = "acme",
                     .request_id = "r1",
                     .spec = {.script = {"#!/bin/sh\n# caf\xe9\n"}}};
  const std::string compact = sign_request(request, key);

  THEN("it comes back whole, though its script is not UTF-8") {
    CHECK(ok(open_request(compact, key.public_key())) == request);
  }
  THEN("no changed character passes") {
    for (std::size_t at = 0; at < compact.size(); ++at) {
      std::string changed = compact;
      changed[at] = changed[at] == 'A' ? 'B' : 'A';
      if (open_request(changed, key.public_key())) FAIL("a change at " << at << " passed");
    }
    CHECK(has(why(open_request(compact, SecretKey::generate().public_key())), "another key"));
  }
  THEN("a signature made for another purpose does not pass") {
    CHECK(has(why(open_request(sign_jws(Signed::call, to_json(request), key), key.public_key())),
              "spillway-request+jws"));
  }
  THEN("a log cannot be sent outside the job's folder") {
    request.spec.output = GENERATE("/etc/passwd", "../x", "a/../../x", "..");
    CHECK(has(why(open_request(sign_request(request, key), key.public_key())), "outside"));
  }
}

TEST_CASE("JSON of tiny values is refused before it is parsed, and text counts as none") {
  std::string values = "[0";
  for (int count = 0; count < 2'000'000; ++count) values += ",0";
  CHECK(has(why(from_json<std::vector<std::int64_t>>(values + "]")), "values"));
  CHECK(ok(from_json<std::vector<std::string>>(R"(["\\", "\")" + values + "\"]")).size() == 2);
}

TEST_CASE("Bytes have one spelling in base64url") {
  CHECK(to_base64url("\xfb\xff") == "-_8");
  for (std::string data; data.size() < 300; data += static_cast<char>(data.size() * 7))
    CHECK(ok(from_base64url(to_base64url(data))) == data);
  for (const char* other :
       {"+_8", "-/8", "-_9", "-_8=", " -_8", "-_8\n", "QR", "A", "QUJD----\xff", "    "})
    CHECK_FALSE(from_base64url(other));
}

TEST_CASE("A stream's name gets the market's id where Slurm would put its own") {
  CHECK(with_job_id("%x-%j.%4A.%%j.%a%", "12", false) == "%x-12.0012.%%j.%a%");
  CHECK(with_job_id("%j/%A_%a", "12", true) == "12_%a/12_%a");
  CHECK(with_job_id("\\%j", "12", false) == "\\%j");
}

}  // namespace spillway::test

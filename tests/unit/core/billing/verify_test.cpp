#include "core/billing/verify.hpp"

#include "core/request/amendment.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

using Lines = std::vector<std::string>;

const SecretKey& site_key() {
  static const SecretKey key = SecretKey::generate();
  return key;
}

// One record for each letter, which is its tenant. `spoil` may change one before it is signed.
Lines chain(const std::string& tenants, const std::function<void(UsageRecord&)>& spoil = {}) {
  Lines lines;
  ChainHead head;
  std::map<char, ChainHead> heads;
  for (const char tenant : tenants) {
    const std::int64_t count = heads[tenant].seq + 1;
    UsageRecord record{.site = "hilltop",
                       .seq = head.seq + 1,
                       .prev = head.hash,
                       .tenant = {tenant},
                       .tenant_seq = count,
                       .tenant_prev = heads[tenant].hash,
                       .request = {tenant},
                       .quantities = {.cpu_seconds = 3600},
                       .prices = {.cpu_hour = {5}},
                       .amount = {5},
                       .run_total = {5 * count},
                       .ceiling = {100},
                       .earlier = {.cpu_seconds = 3600 * (count - 1)}};
    if (spoil && record.seq == 3) spoil(record);
    lines.push_back(sign_usage(record, site_key()));
    head = {record.seq, sha256_hex(lines.back())};
    heads[tenant] = {count, head.hash};
  }
  return lines;
}

// The first bad line, counted from 1, or 0.
std::size_t first_bad(const Lines& lines) {
  UsageVerifier verifier{{site_key().public_key()}};
  for (std::size_t line = 0; line < lines.size(); ++line) {
    if (!verifier.add(lines[line])) return line + 1;
  }
  return 0;
}

TEST_CASE("A record's ceiling and prices are those of the amendment that it names") {
  const auto first_bad_under = [](const std::function<void(Amendment&)>& change,
                                  bool is_forged = false) {
    Amendment amendment{.site = "hilltop",
                        .request = "a",
                        .number = 1,
                        .partition = "batch",
                        .resources = {.memory = Memory{100}, .minutes = 10},
                        .prices = {.cpu_hour = {5}},
                        .ceiling = {500}};
    change(amendment);
    std::string text = sign_amendment(amendment, SecretKey::from_seed("tenant"));
    if (is_forged) text.replace(text.size() - 20, 8, "AAAAAAAA");
    return first_bad(chain("aaa", [&](UsageRecord& record) {
      record.amendment = text;
      record.ceiling = {500};
    }));
  };
  CHECK(first_bad_under([](Amendment&) {}) == 0);
  CHECK(first_bad_under([](Amendment&) {}, true) == 3);
  CHECK(first_bad_under([](Amendment& each) { each.ceiling = {499}; }) == 3);
  CHECK(first_bad_under([](Amendment& each) { each.prices.cpu_hour = {4}; }) == 3);
  CHECK(first_bad_under([](Amendment& each) { each.request = "b"; }) == 3);
}

TEST_CASE("A head proves an open month whole, even where the file starts within the chain") {
  // The third record alone is of February.
  const Lines lines = chain("aaaa", [](UsageRecord& record) {
    record.start = ok(start_of_period("1970-02"));
    record.period = "1970-02";
  });
  const SignedHead head{.site = "hilltop",
                        .at = ok(start_of_period("1970-02")),
                        .last = {4, sha256_hex(lines.back())},
                        .open_months = {{"1970-01", 3}, {"1970-02", 1}}};
  const auto verdict = [&](const Lines& file, const std::string& months) -> Result<void> {
    UsageVerifier verifier{{site_key().public_key()}};
    if (auto held = verifier.hold_against(head, ok(parse_periods(months))); !held) return held;
    for (const std::string& line : file) {
      if (const auto record = verifier.add(line); !record) return fail(record.error());
    }
    return verifier.finish();
  };
  ok(verdict({lines[2]}, "1970-02"));
  ok(verdict({lines[0], lines[1], lines[3]}, "1970-01"));
  CHECK(has(why(verdict({}, "1970-02")), "cut off"));
  CHECK(has(why(verdict({lines[0], lines[3]}, "1970-01")), "counts 3"));
  CHECK(has(why(verdict({lines[0], lines[0], lines[3]}, "1970-01")), "repeated"));
  CHECK(has(why(verdict({lines[0], lines[1], lines[2]}, "1970-01")), "outside"));
  CHECK(has(why(verdict({}, "1970-03")), "does not cover"));
  CHECK_FALSE(open_head(sign_head(head, SecretKey::generate()), {site_key().public_key()}));
}

}  // namespace

TEST_CASE("Any record that is dropped, repeated or moved is caught") {
  const Lines whole = chain(GENERATE("aaaaaa", "abaabb", "abcabc"));
  REQUIRE(first_bad(whole) == 0);
  for (std::size_t at = 0; at + 1 < whole.size(); ++at) {
    CAPTURE(at);
    Lines dropped = whole;
    dropped.erase(dropped.begin() + static_cast<std::ptrdiff_t>(at));
    CHECK(first_bad(dropped) > 0);
    Lines repeated = whole;
    repeated.insert(repeated.begin() + static_cast<std::ptrdiff_t>(at), whole[at]);
    CHECK(first_bad(repeated) == at + 2);
    Lines swapped = whole;
    std::swap(swapped[at], swapped[at + 1]);
    CHECK(first_bad(swapped) > 0);
  }
}

TEST_CASE("A tenant can check its own records alone") {
  const Lines whole = chain("babbaa");
  UsageVerifier verifier{{site_key().public_key()}};
  for (const std::size_t line : {1U, 4U, 5U}) REQUIRE(verifier.add(whole[line]).has_value());
  CHECK(verifier.coverage() == Coverage::tenant);
  CHECK(first_bad({whole[1], whole[5]}) == 2);
  CHECK(first_bad({whole[4], whole[5]}) == 1);
}

TEST_CASE("A record that the site signed wrongly is caught too") {
  CHECK(first_bad(chain("abab", [](UsageRecord& record) { record.amount += Money{1}; })) == 3);
  CHECK(first_bad(chain("abab", [](UsageRecord& record) { record.run_total += Money{1}; })) == 3);
  CHECK(first_bad(chain("abab", [](UsageRecord& record) { record.quantities.cpu_seconds = 1; })) ==
        3);
  CHECK(first_bad(chain("abab", [](UsageRecord& record) { record.ceiling = {9}; })) == 3);
  CHECK(first_bad(chain("abab", [](UsageRecord& record) { record.prev = "x"; })) == 3);
  CHECK(first_bad(chain("abab", [](UsageRecord& record) { record.tenant_prev = "x"; })) == 3);
  CHECK(first_bad(chain("abab", [](UsageRecord& record) { record.site = "other"; })) == 3);
}

}  // namespace spillway::test

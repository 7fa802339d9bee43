#include "core/billing/verify.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

using Lines = std::vector<std::string>;

SecretKey key_named(const std::string& name) { return SecretKey::from_seed(name); }

// Tenants a and b take turns, in March and then in April. The key changes after the third record.
struct History {
  History() {
    std::map<std::string, ChainHead> heads;
    for (std::int64_t seq = 1; seq <= 8; ++seq) {
      const std::string tenant = seq % 2 == 1 ? "a" : "b";
      const std::string period = seq <= 6 ? "2026-03" : "2026-04";
      UsageRecord& record = records.emplace_back(UsageRecord{.site = "hilltop",
                                                             .seq = seq,
                                                             .prev = heads[""].hash,
                                                             .tenant = tenant,
                                                             .tenant_seq = heads[tenant].seq + 1,
                                                             .tenant_prev = heads[tenant].hash,
                                                             .request = std::to_string(seq),
                                                             .start = ok(start_of_period(period)),
                                                             .quantities = {.cpu_seconds = 3600},
                                                             .prices = {.cpu_hour = {2500}},
                                                             .amount = {2500},
                                                             .run_total = {2500},
                                                             .ceiling = {2500},
                                                             .period = period});
      if (seq == 4 || seq == 5) record.handovers = {handover};
      lines.push_back(sign_usage(record, key_named(seq <= 3 ? "old" : "new")));
      heads[""] = {seq, sha256_hex(lines.back())};
      heads[tenant] = {record.tenant_seq, heads[""].hash};
    }
  }

  Statement statement(const std::string& period, const std::string& tenant) {
    Statement made{.site = "hilltop", .summary = {period, tenant}, .handovers = {handover}};
    for (std::size_t at = 0; at < lines.size(); ++at) {
      if (made.summary.covers(records[at])) made.summary.add(records[at], sha256_hex(lines[at]));
    }
    return ok(open_statement(sign_statement(made, key_named("new")), first_key));
  }

  Lines only(const std::vector<std::size_t>& seqs) {
    Lines picked;
    picked.reserve(seqs.size());
    for (const std::size_t seq : seqs) picked.push_back(lines.at(seq - 1));
    return picked;
  }

  // Empty if there is none.
  [[nodiscard]] std::string fault_in(const Lines& file,
                                     std::optional<Statement> against = {}) const {
    UsageVerifier verifier{first_key, std::move(against)};
    for (const std::string& line : file) {
      if (const auto added = verifier.add(line); !added) return to_string(added.error());
    }
    const auto whole = verifier.finish();
    return whole ? "" : to_string(whole.error());
  }

  Lineage first_key{key_named("old").public_key()};
  std::string handover = sign_handover(key_named("old"), key_named("new").public_key(), {});
  std::vector<UsageRecord> records;
  Lines lines;
};

}  // namespace

TEST_CASE_METHOD(History,
                 "All history verifies from the first key, for the site and for each tenant") {
  CHECK(fault_in(lines).empty());
  CHECK(fault_in(only({1, 3, 5, 7})).empty());
  CHECK(fault_in(only({2, 4, 6, 8})).empty());
}

TEST_CASE_METHOD(History, "Neither a retired key nor a stranger's can go on with the chain") {
  lines.back() = sign_usage(records.back(), key_named("old"));
  CHECK(has(fault_in(lines), "retired"));
  const std::string signer = GENERATE("thief", "old");
  records.back().handovers = {
      sign_handover(key_named(signer), key_named("thief").public_key(), {})};
  lines.back() = sign_usage(records.back(), key_named("thief"));
  CHECK_FALSE(fault_in(lines).empty());
  CHECK_FALSE(
      open_statement(sign_statement(statement("2026-03", ""), key_named("thief")), first_key));
}

TEST_CASE_METHOD(History, "With a statement, a month verifies alone or within its history") {
  CHECK(fault_in(lines, statement("2026-03", "")).empty());
  CHECK(fault_in(lines, statement("2026-03", "a")).empty());
  CHECK(fault_in(only({7, 8}), statement("2026-04", "")).empty());
  CHECK(fault_in(only({8}), statement("2026-04", "b")).empty());
}

TEST_CASE_METHOD(History, "No other list of a month's records passes for it") {
  const Statement march = statement("2026-03", "a");
  std::vector<std::vector<std::size_t>> files{{}};
  for (std::size_t at = 0; files[at].size() < 4; ++at) {
    for (const std::size_t seq : {1U, 3U, 5U}) {
      auto longer = files[at];
      longer.push_back(seq);
      files.push_back(std::move(longer));
    }
  }
  for (const auto& file : files) {
    CAPTURE(file);
    CHECK(fault_in(only(file), march).empty() == (file == std::vector<std::size_t>{1, 3, 5}));
  }
  CHECK(has(fault_in(only({1, 3}), march), "cut off"));
  CHECK(has(fault_in(only({1, 5}), march), "missing"));
}

TEST_CASE_METHOD(History, "A file that does not suit its statement is told how to export one") {
  CHECK(has(fault_in(only({7, 8}), statement("2026-04", "b")), "--period 2026-04 --tenant b"));
  CHECK(has(fault_in(only({7, 8}), statement("2026-03", "")), "--site hilltop --period 2026-03"));
  CHECK(has(fault_in(only({1, 3, 5}), statement("2026-03", "b")), "another month or tenant"));
}

TEST_CASE_METHOD(History, "A run over its ceiling is caught in a month that is verified alone") {
  records.back().ceiling = {2499};
  lines.back() = sign_usage(records.back(), key_named("new"));
  CHECK(has(fault_in(only({7, 8}), statement("2026-04", "")), "over the ceiling of 0.002499"));
}

TEST_CASE_METHOD(History, "A statement that the site signed wrongly is caught") {
  Statement march = statement("2026-03", "");
  SECTION("its total") { march.summary.total += Money{1}; }
  SECTION("a line") { march.summary.lines.front().amount += Money{1}; }
  SECTION("its currency") { march.currency = "EUR"; }
  SECTION("its digest") { march.summary.digest = sha256_hex(""); }
  SECTION("its end") { march.summary.last.seq = 5; }
  CHECK_FALSE(fault_in(lines, march).empty());
}

TEST_CASE_METHOD(History,
                 "A total goes to cents by a rounding line, and half goes away from zero") {
  const Statement march = statement("2026-03", "");
  CHECK(march.summary.total == Money{15'000});
  CHECK(march.rounding == Money{5000});
  CHECK(march.total_cents == 2);
  CHECK(in_cents({14'999}) == 1);
  CHECK(in_cents({-15'000}) == -2);
}

}  // namespace spillway::test

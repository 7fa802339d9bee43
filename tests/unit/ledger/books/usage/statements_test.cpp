// What sites sign about their chains as a whole: statements and heads.
#include "core/billing/signed_head.hpp"
#include "core/billing/statement.hpp"
#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {

TEST_CASE_METHOD(World, "Statements are kept in their order, and each party reads its own") {
  const auto statement = [&](std::int64_t seq, const std::string& period,
                             const std::string& tenant) {
    return sign_statement({.ledger = books->id(),
                           .site = "hilltop",
                           .seq = seq,
                           .currency = "USD",
                           .summary = {.period = period, .tenant = tenant}},
                          key_of("hilltop"));
  };
  const std::vector all{statement(1, "2026-12", "acme"), statement(2, "2026-11", "bolt")};
  for (int repeat = 0; repeat < 2; ++repeat)
    ok(send({{.number = 1, .statement = all[0]}, {.number = 2, .statement = all[1]}}));
  CHECK(reason_of(send({{.number = 3, .statement = statement(4, "2026-12", "")}})) ==
        "out_of_sequence");

  CHECK(ok(books->statements(admin, {}, "")).items == std::vector{all[1], all[0]});
  CHECK(ok(books->statements(acme, {}, "")).items == std::vector{all[0]});
  CHECK(ok(books->statements_after("hilltop", 1)) == std::vector{all[1]});
  CHECK(ok(books->statement(acme, "hilltop", 1)) == all[0]);
  CHECK(reason_of(books->statement(acme, "hilltop", 2)) == "not_found");
  CHECK(ok(books->chains(party(Role::site, "hilltop"))).at(0).closed_through == "2026-12");
}

TEST_CASE_METHOD(World, "An older head does not replace a later one") {
  const auto report_head = [&](std::int64_t seq) {
    std::string text =
        sign_head({books->id(), "hilltop", "acme", clock.now(), {seq}}, key_of("hilltop"));
    ok(books->report("hilltop", {.heads = {text}}));
    return text;
  };
  report_head(1);
  const std::string latest = report_head(3);
  report_head(2);
  CHECK(ok(books->head(acme, {})).head == latest);
  CHECK(reason_of(books->head(party(Role::tenant, "bolt"), {})) == "not_found");
}

}  // namespace spillway::ledger

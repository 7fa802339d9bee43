#include "core/billing/invoice.hpp"

#include <random>

#include "core/billing/iso_codes.hpp"
#include "finance/journal.hpp"
#include "finance/statement_page.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

Tax rate(std::string_view text) { return {ok(parse_percent(text))}; }

Statement invoiced(std::vector<StatementLine> lines, const std::optional<Tax>& tax) {
  Statement statement{.site = "hilltop", .currency = "EUR", .summary = {"2026-04", "acme"}};
  for (const StatementLine& line : lines) statement.summary.total += line.amount;
  statement.summary.lines = std::move(lines);
  statement.invoices = invoices_for(statement, tax, [](const std::string& period) {
    return period == "2026-03"
               ? std::optional{Invoice{.number = "hilltop-000001", .tax = rate("7%")}}
               : std::nullopt;
  });
  for (std::int64_t seq = 1; Invoice& each : statement.invoices) {
    each.seq = ++seq;
    each.number = invoice_number("hilltop", seq);
  }
  return statement;
}

}  // namespace

TEST_CASE("The first rule that fits gives the tax, and an unknown country gives none") {
  const std::vector<TaxRule> rules{{rate("1%"), {"uni"}},
                                   {rate("0%"), {}, {"NL", "FR"}, true},
                                   {rate("19%"), {}, {"DE", "NL", "FR"}},
                                   {rate("2%")}};
  CHECK(tax_for(rules, "uni", {}) == rate("1%"));
  CHECK(tax_for(rules, "acme", {.tax_id = "NL1", .country = "NL"}) == rate("0%"));
  CHECK(tax_for(rules, "acme", {.country = "NL"}) == rate("19%"));
  CHECK(tax_for(rules, "acme", {.country = "US"}) == rate("2%"));
  CHECK_FALSE(tax_for(rules, "acme", {.tax_id = "NL1"}));
  CHECK_FALSE(tax_for({}, "acme", {.country = "DE"}));
  for (const char* text : {"0.19", "19", "101%", "-1%", "%", "19,5%", "1%%"})
    CHECK_FALSE(parse_percent(text));
  CHECK(ok(parse_percent(" 7.7 %")) == Money{7'700'000});
  CHECK(ok(parse_country("gb")) == "GB");
  CHECK_FALSE(parse_country("UK"));
  for (const char* code : {"BTC", "ABC", "XAU", "", "USD EUR"})
    CHECK_FALSE(is_national_currency(code));
}

TEST_CASE("A credit note has the tax of what it corrects, and late use is invoiced") {
  const Statement statement =
      invoiced({{.kind = "usage", .amount = {10'004'999}},
                {.kind = "credit", .corrects = "hilltop-2026-03-acme", .amount = {-2'500'000}},
                {.kind = "credit", .corrects = "hilltop-2026-02-acme", .amount = {-1'000'000}},
                {.kind = "correction", .corrects = "2026-01", .amount = {500'000}}},
               rate("19%"));
  const auto& all = statement.invoices;
  REQUIRE(all.size() == 3);
  CHECK(std::tuple{all[0].net_cents, all[0].tax_cents, all[0].gross_cents} ==
        std::tuple{1050, 200, 1250});
  CHECK(lines_of(all[0], statement).size() == 2);
  CHECK((!all[1].tax && all[1].gross_cents == -100));
  CHECK(std::tuple{all[2].corrects_invoice, all[2].tax_cents} == std::tuple{"hilltop-000001", -18});
  CHECK(has(finance::invoice_page(statement, all[2], ""), "Credit note"));
}

TEST_CASE("A statement's invoices add up to it, and one that does not is refused") {
  std::mt19937_64 random{Catch::rngSeed()};
  const SecretKey key = SecretKey::from_seed("site");
  for (int round = 0; round < 50; ++round) {
    std::vector<StatementLine> lines(1 + random() % 6);
    for (StatementLine& line : lines) {
      line.corrects = std::array{"", "2026-02", "hilltop-2026-03-acme"}.at(random() % 3);
      line.amount = {static_cast<std::int64_t>(random() % 9'000'000) - 4'000'000};
    }
    Statement statement = invoiced(lines, rate("7.7%"));
    Money sum;
    for (const Invoice& each : statement.invoices) {
      Money own;
      for (const StatementLine& line : lines_of(each, statement)) own += line.amount;
      REQUIRE(own == each.amount);
      sum += own;
    }
    REQUIRE(sum == statement.summary.total);
    ok(open_statement(sign_statement(statement, key), {key.public_key()}));
    ++statement.invoices.back().tax_cents;
    REQUIRE_FALSE(open_statement(sign_statement(statement, key), {key.public_key()}));
  }
}

TEST_CASE("A tenant's text stays text on an invoice, which guesses no tax") {
  const std::string markup = "<script>";
  Statement statement =
      invoiced({{.kind = "usage", .amount = {1'000'000}}}, Tax{{1'000'000}, markup, markup});
  statement.payer = statement.issuer = {markup, markup, markup, markup, markup};
  statement.pay_tax = statement.currency = statement.invoices[0].number = markup;
  CHECK_FALSE(has(finance::invoice_page(statement, statement.invoices[0], ""), markup));
  statement = invoiced({{.kind = "usage", .amount = {1'000'000}}}, std::nullopt);
  CHECK(has(finance::invoice_page(statement, statement.invoices[0], ""), "has set no tax rate"));
}

TEST_CASE("An account's name that a journal would misread is refused") {
  for (const char* name : {"", "a  b", "a;b", "(a)", "[a]", "* a", "a\tb", "a\u00a0 b", "a\nb"})
    CHECK_FALSE(finance::check_account_name(name));
  ok(finance::check_account_name("Erlöse:8400 Rechenzeit"));
}

}  // namespace spillway::test

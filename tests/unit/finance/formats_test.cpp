#include <random>

#include "core/base/text.hpp"
#include "finance/focus.hpp"
#include "finance/statement_page.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

// For rows in which no cell holds a comma.
std::vector<std::string> column_of(const std::string& rows, std::string_view name) {
  const std::string header = finance::focus_header();
  const auto names = split_at(trimmed(header), ',');
  const auto place = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
  std::vector<std::string> cells;
  for (const std::string_view row : split_at(rows, '\n')) {
    if (!row.empty()) cells.emplace_back(split_at(trimmed(row), ',').at(place));
  }
  return cells;
}

}  // namespace

TEST_CASE("A record's FOCUS rows add up to its amount, whatever the rounding") {
  std::mt19937_64 random{Catch::rngSeed()};
  const auto below = [&](std::uint64_t bound) {
    return static_cast<std::int64_t>(random() % bound);
  };
  const auto quantities = [&] {
    return Quantities{below(9000), below(9'000'000), {{"t4", below(900)}}};
  };
  for (int round = 0; round < 300; ++round) {
    UsageRecord record{.prices = {{below(90'000)}, {below(9000)}, {{"t4", {below(9'000'000)}}}},
                       .currency = "USD",
                       .earlier = quantities(),
                       .period = "2026-03"};
    record.quantities = quantities() - record.earlier;
    record.amount = cost_of(record.earlier + record.quantities, record.prices) -
                    cost_of(record.earlier, record.prices);
    Money sum;
    for (const std::string& cell :
         column_of(ok(finance::focus_rows(record, false)), "EffectiveCost"))
      sum += ok(from_json<Money>('"' + cell + '"'));
    REQUIRE(sum == record.amount);
  }
}

TEST_CASE("FOCUS is refused for a ledger that keeps no national currency") {
  CHECK(has(why(finance::focus_rows({.currency = "credits", .period = "2026-03"}, false)),
            "national"));
}

TEST_CASE("Markup in a statement's texts stays text on its page") {
  const std::string markup = "<script>";
  const std::string page = finance::statement_page(
      {.ledger = markup,
       .site = markup,
       .number = markup,
       .issuer = {markup, markup, markup},
       .payer = {markup, markup, markup, markup},
       .currency = markup,
       .summary = {.period = "2026-03",
                   .tenant = markup,
                   .digest = markup,
                   .lines = {{"credit", markup, markup, markup, markup, markup, markup}}},
       .total_cents = -123'456},
      "");
  CHECK_FALSE(has(page, markup));
  CHECK(has(page, "&#60;script&#62;"));
  CHECK(has(page, "-1,234.56"));
}

}  // namespace spillway::test

// Amounts as text.
#include "core/base/money.hpp"

#include <rapidcheck.h>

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

}  // namespace spillway::test

// Times and durations as text.
#include "core/base/time.hpp"

#include "tests/unit/catch.hpp"

namespace spillway::test {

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

}  // namespace spillway::test

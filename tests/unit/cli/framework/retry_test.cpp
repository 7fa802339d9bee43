#include "cli/framework/retry.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

using namespace cli;

TEST_CASE("Only an outage is tried again, and not for ever") {
  const auto calls_for = [](Reason reason, int failures) {
    int calls = 0;
    const auto result = Retry{Millis{1}, Millis{1}}([&]() -> Result<void> {
      if (++calls > failures) return {};
      return fail(reason, "a test's outage");
    });
    CHECK_FALSE(result.has_value());
    return calls;
  };
  CHECK(calls_for(Reason::unavailable, 100) == 2);
  CHECK(calls_for(Reason::conflict, 100) == 1);
}

}  // namespace
}  // namespace spillway::test

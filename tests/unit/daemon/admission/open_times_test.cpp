#include "daemon/admission/open_times.hpp"

#include "tests/unit/catch.hpp"

namespace spillway::test {

TEST_CASE("A job gets the first opening that it fits, by the site's clock and around maintenance") {
  const auto at = [](const std::string& time) {
    return parse_rfc3339("2027-03-" + time + ":00Z").value();
  };
  Site site{.key = SecretKey::generate()};
  site.config.site.time_zone = "Europe/Oslo";
  const Hours nights = parse_hours({"Mon-Fri 18:00-07:00", "Sat-Sun"}).value();
  CHECK(nights.longest_job == std::chrono::hours{54} - std::chrono::minutes{1});
  CHECK_FALSE(parse_hours({"Mon-Sun"})->longest_job);
  site.config.partitions["batch"].hours = nights;
  site.config.maintenance = {{at("24T20:00"), at("24T22:00")}};
  const LiveConfig live_config{site};
  const OpenTimes times{live_config};
  const auto opening = [&](const char* partition, int hours, const char* now) {
    const Opening found = times.first_for(partition, std::chrono::hours{hours}, at(now)).value();
    return std::pair{std::max(found.from, at(now)), found.until.value_or(Timestamp{})};
  };

  CHECK(opening("batch", 2, "23T03:00") == std::pair{at("23T03:00"), at("23T06:00")});
  CHECK(opening("batch", 3, "23T03:00") == std::pair{at("23T17:00"), at("24T06:00")});
  CHECK(opening("batch", 4, "24T12:00") == std::pair{at("24T22:00"), at("25T06:00")});
  // Summer time begins on that Sunday.
  CHECK(opening("batch", 20, "23T03:00") == std::pair{at("26T17:00"), at("28T22:00")});
  CHECK_FALSE(times.first_for("batch", std::chrono::hours{60}, at("23T03:00")));
  CHECK(opening("other", 20, "23T03:00") == std::pair{at("23T03:00"), at("24T20:00")});
  CHECK(opening("other", 50, "23T03:00") == std::pair{at("24T22:00"), Timestamp{}});
}

}  // namespace spillway::test

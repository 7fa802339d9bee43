// The hours of the week in which a partition takes jobs, by the site's wall clock.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/time.hpp"

namespace spillway {

struct Hours {
  std::string text;
  std::vector<bool> open;              // For each minute from Monday 00:00. Empty for always.
  std::optional<Seconds> longest_job;  // That can start and end within them.
};

// Each is days, times or both: "Sat-Sun", "22:00-06:00", "Mon,Wed-Fri 18:00-07:00". Times that pass
// midnight start on the days named.
Result<Hours> parse_hours(const std::vector<std::string>& spans);

Result<void> check_time_zone(const std::string& zone);

bool is_open(const Hours& hours, const std::string& zone, Timestamp time);

// The times between two whole minutes in which it is open. One that goes on after them is left out.
std::vector<std::pair<Timestamp, Timestamp>> open_spans(const Hours& hours, const std::string& zone,
                                                        Timestamp from, Timestamp until);

}  // namespace spillway

// When a job of a given length can run from start to end: within its partition's hours, and outside
// the site's maintenance.
#pragma once

#include "daemon/state/live_config.hpp"

namespace spillway {

struct Opening {
  Timestamp from;
  std::optional<Timestamp> until;
  bool ends_in_maintenance = false;
};

class OpenTimes {
 public:
  explicit OpenTimes(const LiveConfig& live_config) : live_config_(live_config) {}

  // The first that has room for it from `now` on. Nothing if none has, as far as is worked out.
  [[nodiscard]] std::optional<Opening> first_for(const std::string& partition, Seconds walltime,
                                                 Timestamp now) const;

 private:
  const std::vector<Opening>& of(const std::string& partition, Timestamp now) const;

  const LiveConfig& live_config_;
  mutable std::map<std::string, std::vector<Opening>> known_;
  mutable std::pair<std::int64_t, Timestamp> known_for_{-1,
                                                        {}};  // The settings' version, and the day.
};

}  // namespace spillway

#include "tests/sim/timeline.hpp"

#include <fmt/core.h>

namespace spillway::sim {

void Trouble::begin(Millis length) {
  if (until_ < timeline_.ticks()) since_ = timeline_.ticks();
  until_ = std::max(until_, timeline_.ticks() + length);
  times_.add(timeline_.now(), timeline_.time_at(until_));
}

Millis Trouble::lasted() const { return *this ? timeline_.ticks() - since_ : Millis{}; }

Millis Trouble::left() const { return std::max(until_ - timeline_.ticks(), Millis{}); }

// Most seeds run across the end of a month.
Timeline::Timeline(std::uint64_t seed, bool verbose)
    : random_(seed),
      verbose_(verbose),
      epoch(parse_rfc3339("2027-02-01T00:00:00Z").value() - Seconds{pick(0, 200)}),
      site_timeout(chance(6) ? Seconds{60} : std::chrono::days{7}),
      sites(chance(25) ? std::vector<std::string>{"hilltop", "seaside"}
                       : std::vector<std::string>{"hilltop"}) {}

void Timeline::note(const std::string& what, const std::string& detail) {
  ++tally[what];
  if (verbose_) {
    fmt::print(stderr, "{:>5}.{:03} s  {} {}\n", ticks_.count() / 1000, ticks_.count() % 1000, what,
               detail);
  }
}

}  // namespace spillway::sim

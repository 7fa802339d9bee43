// A set of moments, such as those at which the controller was down.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "core/base/time.hpp"

namespace spillway::sim {

class Intervals {
 public:
  // Both ends belong to it, here and below.
  void add(Timestamp from, Timestamp until) {
    std::erase_if(parts_, [&](const Part& part) {
      if (part.second < from || part.first > until) return false;
      from = std::min(from, part.first);
      until = std::max(until, part.second);
      return true;
    });
    parts_.insert(std::ranges::upper_bound(parts_, Part{from, until}), {from, until});
  }

  void add(const Intervals& other, Seconds longer_by = {}) {
    for (const auto& [from, until] : other.parts_) add(from, until + longer_by);
  }

  [[nodiscard]] bool meets(Timestamp from, Timestamp until) const {
    return std::ranges::any_of(
        parts_, [&](const Part& part) { return part.first <= until && part.second >= from; });
  }

  [[nodiscard]] bool covers(Timestamp from, Timestamp until) const {
    return std::ranges::any_of(
        parts_, [&](const Part& part) { return part.first <= from && part.second >= until; });
  }

  // The first of its moments in that time, or else `until`.
  [[nodiscard]] Timestamp first_in(Timestamp from, Timestamp until) const {
    const auto part = std::ranges::lower_bound(parts_, from, {}, &Part::second);
    return part == parts_.end() ? until : std::min(std::max(part->first, from), until);
  }

  // From then to the last of them.
  [[nodiscard]] Seconds span_in(Timestamp from, Timestamp until) const {
    const Timestamp first = first_in(from, until);
    Timestamp last = first;
    for (const Part& part : parts_) {
      if (part.first <= until && part.second >= from) last = std::min(part.second, until);
    }
    return last - first;
  }

  // When something that begins at `from` is done, if it needs so long outside of the set at once.
  [[nodiscard]] Timestamp after_clear(Timestamp from, Seconds length) const {
    for (const Part& part : parts_) {
      if (part.first <= from + length) from = std::max(from, part.second);
    }
    return from + length;
  }

 private:
  using Part = std::pair<Timestamp, Timestamp>;
  std::vector<Part> parts_;  // In order, and apart.
};

}  // namespace spillway::sim

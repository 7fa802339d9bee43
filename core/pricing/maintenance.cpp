#include "core/pricing/maintenance.hpp"

#include <algorithm>
#include <vector>

namespace spillway {

const Maintenance* window_at(std::span<const Maintenance> windows, Timestamp time) {
  const auto found = std::ranges::find_if(
      windows, [&](const Maintenance& each) { return each.start <= time && time < each.end; });
  return found == windows.end() ? nullptr : &*found;
}

Timestamp postponed(Timestamp deadline, Timestamp from, std::span<const Maintenance> windows) {
  std::vector<std::pair<Timestamp, Timestamp>> spans;
  spans.reserve(windows.size());
  for (const Maintenance& window : windows) spans.emplace_back(window.start, window.end);
  std::ranges::sort(spans);
  Seconds paused{};
  for (auto [start, end] : spans) {
    start = std::max(start, from);
    if (start >= deadline + paused) break;
    if (end <= start) continue;
    paused += end - start;
    from = end;
  }
  return deadline + std::min(paused, postponement_max);
}

void describe(Json& json, Maintenance& window) {
  json.field("start", window.start);
  json.field("end", window.end);
  json.sparse("reason", window.reason);
}

}  // namespace spillway

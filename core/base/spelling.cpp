#include "core/base/spelling.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  for (std::size_t index = 0; index < row.size(); ++index) row[index] = index;
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t index = 1; index < row.size(); ++index) {
      const std::size_t replaced = diagonal + (letter == to[index - 1] ? 0 : 1);
      diagonal =
          std::exchange(row[index], std::min({replaced, row[index] + 1, row[index - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string_view> nearest_word(std::string_view typed,
                                             std::span<const std::string_view> known) {
  const std::string word = lower_case(typed.substr(0, limits::label_bytes));
  std::optional<std::string_view> nearest;
  std::size_t bound = std::max<std::size_t>(2, word.size() / 3) + 1;
  for (const std::string_view candidate : known) {
    const std::size_t distance = edit_distance(word, lower_case(candidate));
    if (distance >= bound) continue;
    nearest = candidate;
    bound = distance;
  }
  return nearest;
}

}  // namespace spillway

#include "core/job/patterns.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/job/task_number.hpp"

namespace spillway {

std::string with_job_id(std::string_view pattern, std::string_view id, bool is_array) {
  constexpr std::int64_t width_max = 10;                    // Slurm's.
  if (pattern.contains('\\')) return std::string{pattern};  // Slurm then replaces nothing.
  std::string named;
  for (std::size_t start = 0; (start = pattern.find('%')) != std::string_view::npos;) {
    const std::size_t end = pattern.find_first_not_of("0123456789", start + 1);
    if (end == std::string_view::npos) break;
    if (const char letter = pattern[end]; letter == 'j' || letter == 'J' || letter == 'A') {
      const std::int64_t width =
          parse_integer(pattern.substr(start + 1, end - start - 1)).value_or(0);
      named += pattern.substr(0, start);
      named += is_array && letter != 'A' ? fmt::format("{}%{}a", id, task_number_digits)
                                         : fmt::format("{:0>{}}", id, std::min(width, width_max));
    } else {
      named += pattern.substr(0, end + 1);
    }
    pattern.remove_prefix(end + 1);
  }
  return named += pattern;
}

}  // namespace spillway

// A job's values as the cells of a table.
#pragma once

#include "core/base/money.hpp"
#include "core/base/text.hpp"
#include "core/job/status.hpp"

namespace spillway::cli {

inline std::string cell(std::string_view text) {
  constexpr std::size_t bytes_max = 60;
  return text.size() > bytes_max ? shortened(text, bytes_max) + "..." : std::string{text};
}
inline std::string cell(JobState state) { return std::string{name_of(state)}; }
inline std::string cell(std::optional<Money> cost) { return cost ? to_string(*cost) : "-"; }
inline std::string cell(std::optional<std::int64_t> code) {
  return code ? std::to_string(*code) : "-";
}

}  // namespace spillway::cli

#include "core/job/task_number.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"

namespace spillway {

std::string task_number(std::string_view job, std::int64_t index) {
  return fmt::format("{}{:0{}}", job, index, task_number_digits);
}

std::string without_task_number(std::string_view id) {
  const std::size_t digits = std::min(id.find_first_not_of("0123456789"), id.size());
  if (digits <= task_number_digits || id.starts_with('0')) return std::string{id};
  const std::size_t cut = digits - task_number_digits;
  return fmt::format("{}_{}{}", id.substr(0, cut),
                     parse_integer(id.substr(cut, task_number_digits)).value(), id.substr(digits));
}

}  // namespace spillway

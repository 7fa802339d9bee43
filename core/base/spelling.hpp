#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace spillway {

// The known word that `typed` most likely misspells, if any is close. Letter case does not count.
std::optional<std::string_view> nearest_word(std::string_view typed,
                                             std::span<const std::string_view> known);

}  // namespace spillway

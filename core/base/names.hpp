// Enums that travel as words. An enum joins in by declaring `names_of(E)` beside itself, which
// returns its words in the order of its values.
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace spillway {

template <class... Words>
constexpr std::array<std::string_view, sizeof...(Words)> words(Words... each) {
  return {each...};
}

// Rules name their values, so that none depends on the order of an enum.
template <class E, class... Others>
constexpr bool is_one_of(E value, Others... others) {
  return ((value == others) || ...);
}

template <class E>
concept NamedEnum = requires(E value) { names_of(value); };

template <NamedEnum E>
constexpr std::string_view name_of(E value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <NamedEnum E>
constexpr std::optional<E> from_name(std::string_view name) {
  const auto names = names_of(E{});
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (names.at(index) == name) return static_cast<E>(index);
  }
  return std::nullopt;
}

}  // namespace spillway

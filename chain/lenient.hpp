// Go writes an empty value as null, as itself or not at all.
#pragma once

#include <optional>
#include <string_view>

#include "core/base/json.hpp"

namespace spillway::chain {

template <class T>
void lenient(Json& json, std::string_view name, T& value) {
  if (!json.reading()) return json.field(name, value);
  std::optional<T> given;
  json.field(name, given);
  if (given) value = std::move(*given);
}

}  // namespace spillway::chain

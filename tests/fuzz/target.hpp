// What every fuzz target has: libFuzzer's entry point, and checks that end the program.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "core/base/json.hpp"
#include "core/base/text.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace spillway::fuzz {

inline std::string_view text_of(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

inline void require(bool holds, std::string_view promise, std::string_view evidence = {}) {
  if (holds) return;
  const std::string line = "broken: " + std::string{promise} + ": " + printable(evidence) + "\n";
  std::fputs(line.c_str(), stderr);
  std::abort();
}

// Control characters are no fault here: terminals and logs get them spelt out.
inline void require_readable(std::string_view message) {
  constexpr std::size_t bytes_max = 4096;
  require(!message.empty(), "a message says something");
  require(message.size() <= bytes_max, "a message is short", message);
}

template <class T>
bool accepted(const Result<T>& result) {
  if (result) return true;
  require(result.error().reason != Reason::internal, "bad input is not our fault",
          result.error().cause);
  require_readable(to_string(result.error()));
  return false;
}

// The input as a T, which must then survive being written and read again.
template <class T>
std::optional<T> document(std::string_view text) {
  auto value = from_json<T>(text);
  if (!accepted(value)) return std::nullopt;
  const std::string written = to_json(*value);
  const auto again = from_json<T>(written, UnknownFields::refuse);
  require(again && to_json(*again) == written, "what we write, we read back", written);
  return std::move(*value);
}

// What stands before the first separator, and what follows it.
inline std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  if (at == std::string_view::npos) return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

}  // namespace spillway::fuzz

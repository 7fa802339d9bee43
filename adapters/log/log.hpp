// One line for each event, on standard error, with the time in UTC.
#pragma once

#include <fmt/core.h>

#include <string_view>

#include "core/base/names.hpp"

namespace spillway::log {

enum class Level { debug, info, warn, error, off };
constexpr auto names_of(Level) { return words("debug", "info", "warn", "error", "off"); }

void set_level(Level level);

// Each line is then an object with "time", "level" and "message".
void set_json(bool json);

// Control characters are spelt out, so a tenant's text may be passed as it is.
void write(Level level, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
void debug(fmt::format_string<const Args&...> format, const Args&... arguments) {
  write(Level::debug, format, fmt::make_format_args(arguments...));
}
template <class... Args>
void info(fmt::format_string<const Args&...> format, const Args&... arguments) {
  write(Level::info, format, fmt::make_format_args(arguments...));
}
template <class... Args>
void warn(fmt::format_string<const Args&...> format, const Args&... arguments) {
  write(Level::warn, format, fmt::make_format_args(arguments...));
}
template <class... Args>
void error(fmt::format_string<const Args&...> format, const Args&... arguments) {
  write(Level::error, format, fmt::make_format_args(arguments...));
}

}  // namespace spillway::log

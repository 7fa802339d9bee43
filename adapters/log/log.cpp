#include "adapters/log/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "core/text.hpp"

namespace spillway::log {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %-7l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return instance;
}

spdlog::level::level_enum to_spdlog(Level level) {
  return spdlog::level::from_str(std::string{name_of(level)});
}

}  // namespace

void set_level(Level level) { logger().set_level(to_spdlog(level)); }

void write(Level level, fmt::string_view format, fmt::format_args arguments) {
  const auto wanted = to_spdlog(level);
  if (!logger().should_log(wanted)) return;
  const std::string line = printable(fmt::vformat(format, arguments));
  logger().log(wanted, spdlog::string_view_t{line});
}

}  // namespace spillway::log

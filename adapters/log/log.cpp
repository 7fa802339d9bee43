#include "adapters/log/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>

#include "core/base/json.hpp"
#include "core/base/text.hpp"

namespace spillway::log {
namespace {

std::atomic<bool> as_json = false;

spdlog::logger logger_for(const char* pattern) {
  spdlog::logger made("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  made.set_pattern(pattern, spdlog::pattern_time_type::utc);
  return made;
}

spdlog::logger& logger(bool json) {
  static spdlog::logger lines = logger_for("%Y-%m-%dT%H:%M:%S.%eZ %-7l %v");
  static spdlog::logger objects =
      logger_for(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})");
  return json ? objects : lines;
}

spdlog::level::level_enum to_spdlog(Level level) {
  return spdlog::level::from_str(std::string{name_of(level)});
}

}  // namespace

void set_level(Level level) {
  for (const bool json : {false, true}) logger(json).set_level(to_spdlog(level));
}

void set_json(bool json) { as_json = json; }

void write(Level level, fmt::string_view format, fmt::format_args arguments) {
  const auto wanted = to_spdlog(level);
  const bool json = as_json;
  if (!logger(json).should_log(wanted)) return;
  const std::string text = printable(fmt::vformat(format, arguments));
  const std::string line = json ? to_json(text) : text;
  logger(json).log(wanted, spdlog::string_view_t{line});
}

}  // namespace spillway::log

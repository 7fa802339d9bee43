// The doctor's look at Apptainer, as far as this machine is like the nodes.
#include <fmt/core.h>

#include "adapters/files/environment.hpp"
#include "adapters/files/files.hpp"
#include "adapters/process/program.hpp"
#include "cli/site/program/checks.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

constexpr Seconds patience{20};

// Of lines that read "KEY = VALUE".
std::string setting_in(std::string_view text, std::string_view key) {
  for (const std::string_view line : split_at(text, '\n')) {
    const std::size_t equals = line.find('=');
    if (equals != std::string_view::npos && trimmed(line.substr(0, equals)) == key)
      return std::string{trimmed(line.substr(equals + 1))};
  }
  return {};
}

}  // namespace

void check_containers(CheckReport& report, const ContainerSettings& settings) {
  if (!settings.exec.empty()) return report.pass("containers", "another runtime starts them");
  const auto build = run_program({settings.apptainer, "buildcfg"},
                                 {"PATH=" + environment_variable("PATH")}, patience);
  if (!build || !build->passed) {
    return report.warn(
        "containers",
        fmt::format("this machine cannot run {}, so it was not checked", settings.apptainer),
        "make sure that the nodes have it, with a job that has --image");
  }
  const auto has_option = [&](std::string_view part) {
    return std::ranges::any_of(settings.options,
                               [&](const std::string& option) { return option.contains(part); });
  };
  const bool is_setuid = setting_in(build->output, "APPTAINER_SUID_INSTALL") == "1";
  if (has_option("{overlay}") && !is_setuid)
    return report.pass("containers", "each can write as much as its node's temporary folder holds");
  if (!has_option("{overlay}") && !has_option("--writable-tmpfs"))
    return report.pass("containers", "[containers] options decides where each can write");
  const std::string file = setting_in(build->output, "APPTAINER_CONF_FILE");
  const std::string size =
      setting_in(read_file(file, limits::mib).value_or(""), "sessiondir max size");
  report.warn("containers",
              fmt::format("each can write only {} MiB outside /tmp and its mounts",
                          size.empty() ? "64" : size),
              fmt::format("raise 'sessiondir max size' in {}, or use the default options with an "
                          "Apptainer that has no setuid",
                          file));
}

}  // namespace spillway::cli

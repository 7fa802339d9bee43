#include "cli/slurm_commands/times.hpp"

#include <absl/time/time.h>

#include "adapters/sbatch/dates.hpp"
#include "cli/framework/command.hpp"
#include "cli/framework/output.hpp"
#include "cli/slurm_commands/commands.hpp"
#include "core/base/text.hpp"

namespace spillway::cli::slurm_commands {
namespace {

std::string formatted(const std::string& pattern, Timestamp time) {
  return absl::FormatTime(pattern, absl::FromUnixSeconds(to_unix(time)), absl::LocalTimeZone());
}

}  // namespace

std::string local_time(std::optional<Timestamp> time, const char* if_unknown) {
  static const std::string chosen = environment_variable("SLURM_TIME_FORMAT");
  return time ? formatted(chosen.contains('%') ? chosen : "%Y-%m-%dT%H:%M:%S", *time) : if_unknown;
}

std::string brief_duration(Seconds duration) {
  std::string text = format_duration(duration);
  if (text.starts_with("00:")) text.erase(0, 3);
  return text.starts_with('0') ? text.substr(1) : text;
}

void print_preamble(const Arguments& arguments, Timestamp now) {
  if (arguments.has("noheader")) return;
  if (arguments.has("long") || arguments.has("iterate"))
    print(formatted("%a %b %d %H:%M:%S %Y\n", now));
  if (arguments.has("clusters")) print("CLUSTER: " + printable(arguments.get("clusters")) + "\n");
}

Timestamp parse_local_time(const std::string& text, Timestamp now) {
  if (const auto time = sbatch::parse_time(text, now, sbatch::Looking::back)) return *time;
  throw Failure{Reason::invalid, "Invalid time specification: " + text,
                "use YYYY-MM-DD[THH:MM[:SS]], HH:MM, today or now-2days"};
}

}  // namespace spillway::cli::slurm_commands

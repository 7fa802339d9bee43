// The checks of `spillway site doctor`.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "daemon/process/settings.hpp"

namespace spillway::cli {

enum class Grade { ok, warning, failure };
constexpr auto names_of(Grade) { return words("ok", "warning", "failure"); }

struct CheckResult {
  std::string check;
  Grade grade = Grade::ok;
  std::string finding;
  std::string fix;
};

class CheckReport {
 public:
  void pass(std::string check, std::string finding) {
    all_.push_back({std::move(check), Grade::ok, std::move(finding)});
  }
  void warn(std::string check, std::string finding, std::string fix) {
    all_.push_back({std::move(check), Grade::warning, std::move(finding), std::move(fix)});
  }
  void fail(std::string check, std::string finding, std::string fix) {
    all_.push_back({std::move(check), Grade::failure, std::move(finding), std::move(fix)});
  }

  // Returns whether the result is good, and else notes its error.
  template <class T>
  bool need(std::string check, const Result<T>& result,
            const char* fix = "correct that, and run this again") {
    if (!result)
      fail(std::move(check), result.error().cause,
           result.error().fix.empty() ? fix : result.error().fix);
    return result.has_value();
  }

  // Passes the check unless something has been said under its name.
  void otherwise(const std::string& check, std::string finding) {
    if (std::ranges::count(all_, check, &CheckResult::check) == 0) pass(check, std::move(finding));
  }

  [[nodiscard]] const std::vector<CheckResult>& all() const { return all_; }

 private:
  std::vector<CheckResult> all_;
};

void check_clock(CheckReport& report, const std::string& whose, Timestamp theirs);

void check_containers(CheckReport& report, const ContainerSettings& settings);

// Returns the cluster, if Slurm answers.
std::optional<Cluster> check_slurm(CheckReport& report, const Config& config,
                                   const Launcher& launcher);

// Stands in for a tenant at a site that has only a pool. No tenant can have such a name.
inline std::string stand_in_for(const std::string& user) {
  return "Doctor-" + sha256_hex(user).substr(0, 8);
}

// Returns whether this machine has the workspace.
bool check_mounts(CheckReport& report, const Config& config);

// Runs a job as a tenant, the way that the daemon would.
void check_workspace(CheckReport& report, const Config& config, const Cluster& cluster,
                     const Launcher& launcher, const JobFolder& tenant, Seconds wait_max);

}  // namespace spillway::cli

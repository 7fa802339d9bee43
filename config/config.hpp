// A site's settings. `spillwayd.example.toml` explains each key.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "core/prices.hpp"
#include "core/time.hpp"

namespace spillway {

enum class SlurmAuth { munge, jwt };
constexpr auto names_of(SlurmAuth) { return words("munge", "jwt"); }

// Members are named as their keys. Paths are absolute: the file's relative ones start at its
// folder.
struct Config {
  struct Site {
    std::string name;
    std::string key;
    std::string state_dir;
    std::string workspace_dir;
    std::optional<std::string> user;  // Whom root becomes; by default "spillway".
    std::string log_level = "info";
    std::string description;
    std::string setup_script;
  };
  struct Storage {
    std::string home_dir;  // Empty to keep homes in the workspace.
    std::int64_t home_quota = std::int64_t{100} << 30;
    std::int64_t scratch_quota = std::int64_t{500} << 30;
    Seconds retention = std::chrono::days{30};
    Seconds check_interval{3600};
  };
  struct Ledger {
    std::string url;
    std::string ca_file;
  };
  struct Slurm {
    SlurmAuth auth = SlurmAuth::munge;
    std::string token_file;
    std::string conf;  // Empty to find slurm.conf as Slurm's own tools do.
  };
  struct Limits {
    std::int64_t max_jobs = 100;
    Seconds unstartable_after{3600};  // How long a job may pend for a reason that will not pass.
  };
  struct Metering {
    Seconds interval{300};
    Seconds lost_after{60};        // How long a run that Slurm forgot may take to leave its note.
    Seconds accounting_wait{600};  // How long slurmdbd, while it answers, may lack a purged run.
  };
  struct Partition {
    Prices prices;  // cpu_hour, memory_gib_hour and gpu_hour
    bool preemptible = false;
    std::optional<Seconds> max_walltime;
    std::optional<Seconds> default_walltime;
    std::vector<std::string> aliases;
  };
  struct Tenant {
    std::string key;
    std::string user;
    std::string account;
    std::optional<std::int64_t> home_quota;
    std::optional<std::int64_t> scratch_quota;
  };

  Site site;
  Ledger ledger;
  Slurm slurm;
  Limits limits;
  Metering metering;
  Storage storage;
  std::map<std::string, Partition> partitions;
  std::map<std::string, Tenant> tenants;
};

// An error's cause starts with "FILE:LINE: ". Neither opens the files that the settings name.
Result<Config> load_config(const std::string& path);
Result<Config> parse_config(std::string_view text, const std::string& path);

}  // namespace spillway

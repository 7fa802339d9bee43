// A site's settings. `spillwayd.example.toml` explains each key.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/hours.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/time.hpp"
#include "core/billing/statement.hpp"
#include "core/job/containers.hpp"
#include "core/pricing/maintenance.hpp"
#include "core/pricing/site_limits.hpp"

namespace spillway {

enum class SlurmAuth { munge, jwt };
constexpr auto names_of(SlurmAuth) { return words("munge", "jwt"); }

enum class Period { month, week };
constexpr auto names_of(Period) { return words("month", "week"); }

// How the market's jobs stand to the site's own.
enum class LocalJobsPolicy { first, yield, equal };
constexpr auto names_of(LocalJobsPolicy) { return words("first", "yield", "equal"); }

inline constexpr const char* usual_config_path = "/etc/spillway/spillwayd.toml";
inline constexpr std::size_t config_bytes_max = 4 * limits::mib;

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
    std::string log_format = "text";
    std::string time_zone = "UTC";
    std::int64_t min_tenant_uid = 1000;
    LocalJobsPolicy local_jobs = LocalJobsPolicy::first;
    Seconds grace{30};
    bool interactive = false;
  };
  struct Storage {
    std::string home_dir;  // Empty to keep homes in the workspace.
    std::int64_t home_quota = std::int64_t{100} << 30;
    std::int64_t scratch_quota = std::int64_t{500} << 30;
    Seconds retention = std::chrono::days{30};
    Seconds check_interval{3600};
    Seconds journal_retention = std::chrono::days{90};
  };
  struct Ledger {
    std::string url;  // Empty for a site that sells only on a chain.
    std::string ca_file;
  };
  struct Chain {
    std::string id;
    std::vector<std::string> rpc;
    std::string ca_file;
    std::string key;
    std::string region = "unspecified";
    std::string denom = "uve";
    std::string currency = "VE";  // Of the partitions' prices.
    Money rate = unit_factor;     // Coins for each millionth of that.
    Money gas_price{25'000};      // In coins.
    std::int64_t max_gas = 10'000'000;
    Seconds escrow_wait{600};
    bool operator==(const Chain&) const = default;
  };
  struct Slurm {
    SlurmAuth auth = SlurmAuth::munge;
    std::string token_file;
    std::string conf;  // Empty to find slurm.conf as Slurm's own tools do.
    std::string conf_server;
    std::string tenant_tokens;
  };
  struct Limits {
    SiteLimits overall{{{resource::jobs, 100}}};
    Seconds unstartable_after{3600};  // How long a job may pend for a reason that will not pass.
  };
  struct Metering {
    Seconds interval{300};
    Seconds lost_after{60};        // How long a run that Slurm forgot may take to leave its note.
    Seconds accounting_wait{600};  // How long slurmdbd, while it answers, may lack a purged run.
  };
  struct Partition {
    Prices prices;  // cpu_hour, memory_gib_hour and gpu_hour
    bool lacks_cpu_price = false;
    std::optional<bool> preemptible;  // Unset to read it from Slurm.
    SiteLimits limits;
    std::optional<Seconds> default_walltime;
    std::vector<std::string> aliases;
    std::optional<std::vector<std::string>> tenants;  // Unset for all.
    Hours hours;
    std::optional<std::int64_t> max_local_pending;
    std::optional<LocalJobsPolicy> local_jobs;  // Unset for the site's, as is the next.
    std::optional<Seconds> grace;
    Prices service_units{.cpu_hour = unit_factor};
  };

  struct Class {
    std::string qos;
    std::int64_t nice = 0;
    Money price_factor = unit_factor;
    std::optional<bool> preemptible;
    bool is_default = false;
    std::vector<std::string> aliases;
  };

  // Whoever can have a budget.
  struct Customer {
    SiteLimits limits;
    Period budget_period = Period::month;
  };

  struct Group : Customer {
    bool borrowing = false;
  };
  struct Tenant : Customer {
    std::string key;                     // Empty for one that buys only on the chain.
    std::vector<std::string> addresses;  // On the chain, in lower case.
    std::string user;
    std::string account;
    std::optional<std::int64_t> home_quota;
    std::optional<std::int64_t> scratch_quota;
    std::int64_t weight = 1;
    std::string group;
    std::string reservation;
    bool allow_own_jobs = false;
    LegalEntity billing;
  };

  struct Pool {
    std::vector<std::string> users;
    Tenant terms;  // Of each tenant that leases one.
  };

  struct Idle {
    std::optional<Seconds> after;  // Unset to end no job for being idle.
    Seconds grace{600};
    std::int64_t cpu_percent = 5;
    std::int64_t gpu_percent = 5;
    std::vector<std::string> gpu_command;
  };

  struct Workflows {
    std::string program;     // Empty for the `spillway` beside the daemon.
    std::string ledger_url;  // Empty for the daemon's own.
  };
  struct Metrics {
    std::string listen;  // Empty for no port.
  };

  [[nodiscard]] LocalJobsPolicy policy_of(const std::string& partition) const;
  [[nodiscard]] Seconds grace_of(const std::string& partition) const;

  Site site;
  Ledger ledger;
  std::optional<Chain> chain;
  Slurm slurm;
  Limits limits;
  Metering metering;
  Storage storage;
  std::map<std::string, Partition> partitions;
  std::map<std::string, Tenant> tenants;
  std::map<std::string, Class> classes;
  std::map<std::string, Group> groups;
  Pool pool;
  Idle idle;
  Metrics metrics;
  Workflows workflows;
  LegalEntity billing;
  std::vector<TaxRule> tax_rules;
  std::string pay_tax;
  std::vector<Maintenance> maintenance;
  std::optional<ContainerSettings> containers;  // Unset to run none.
};

// An error's cause starts with "FILE:LINE: ". Neither opens the files that the settings name.
Result<Config> load_config(const std::string& path);
Result<Config> parse_config(std::string_view text, const std::string& path);

// Sets one limit or weight, such as "tenants.acme.max_cpus", as the file would. "none" lifts it.
Result<void> apply_override(Config& config, std::string_view key, std::string_view value);

}  // namespace spillway

// spillway site doctor, and its checks of this machine and the ledger.
#include <fmt/format.h>
#include <sys/stat.h>

#include "adapters/loop/loop.hpp"
#include "adapters/process/users.hpp"
#include "adapters/workspace/workspace.hpp"
#include "chain/fees.hpp"
#include "chain/nodes.hpp"
#include "cli/framework/output.hpp"
#include "cli/site/program/checks.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/config_file.hpp"
#include "core/base/text.hpp"
#include "daemon/admin/socket.hpp"
#include "daemon/state/damage.hpp"
#include "ledger/client/client.hpp"

namespace spillway::cli {

static void describe(Json& json, CheckResult& result) {
  json.field("check", result.check);
  json.field("grade", result.grade);
  json.field("finding", result.finding);
  json.sparse("fix", result.fix);
}

void check_clock(CheckReport& report, const std::string& whose, Timestamp theirs) {
  constexpr Seconds noticeable{30};
  const Seconds apart = std::chrono::abs(SystemClock{}.now() - theirs);
  if (apart < noticeable)
    return report.pass("clock", fmt::format("{} agrees with this machine's", whose));
  report.warn("clock", fmt::format("{} is {} off this machine's", whose, format_duration(apart)),
              "run chrony or systemd-timesyncd on both");
}

namespace {

void check_mode(CheckReport& report, const std::string& path, bool secret,
                const std::string& risk) {
  struct stat status{};
  if (path.empty() || stat(path.c_str(), &status) != 0) return;
  const mode_t forbidden = secret ? S_IRWXG | S_IRWXO : S_IWGRP | S_IWOTH;
  if ((status.st_mode & forbidden) == 0) return;
  report.fail(
      "files",
      fmt::format("{} has mode {:o}, so others could {}", path, status.st_mode & 0777, risk),
      fmt::format("chmod {} {}", secret ? "go=" : "go-w", path));
}

void check_files(CheckReport& report, const Config& config, const Origin& origin) {
  check_mode(report, origin.config_path, false, "run commands as root");
  check_mode(report, config.site.key, true, "sign usage in the site's name");
  if (config.chain) check_mode(report, config.chain->key, true, "spend the site's coins");
  check_mode(report, config.site.state_dir, true, "read the journal, or give the daemon orders");
  check_mode(report, config.slurm.token_file, true, "act in Slurm as anyone");
  check_mode(report, config.site.setup_script, false, "run commands as every tenant");
  if (!config.idle.gpu_command.empty())
    check_mode(report, config.idle.gpu_command.front(), false, "run commands as root");
  for (const auto& [name, tenant] : config.tenants)
    check_mode(report, tenant.key, false, "run jobs as tenant " + name);
  report.need("files", read_tenant_keys(config));
  report.need("files", check_state_dir(config));
  report.otherwise("files", "the keys and the state folder are closed to others");
}

void check_people(CheckReport& report, const Config& config, const Origin& origin) {
  if (!origin.own_user.empty()) {
    report.warn("users",
                "this is not root, so a daemon started like this would not isolate tenants",
                "run the daemon and this command as root");
  } else if (const std::string own = config.site.user.value_or("spillway"); !find_user(own)) {
    report.fail("users", fmt::format("there is no user {} for the daemon", own),
                "useradd --system " + own);
  }
  report.need("users", check_users(config));
  const auto users = slurm_settings(config, origin).users;
  for (const std::string& user : users) report.need("users", find_user(user));
  if (users.empty())
    report.warn("users", "the site serves no tenant", "add a [tenants.NAME] or [pool] table");
  for (const auto& [name, tenant] : config.tenants) {
    if (!tenant.allow_own_jobs) continue;
    report.warn("users", fmt::format("jobs of tenant {} can call sbatch and run unpaid", name),
                "remove allow_own_jobs, or the tenant, unless you trust it");
  }
  report.otherwise("users", fmt::format("{} unprivileged user(s), none shared", users.size()));
}

void check_ledger(CheckReport& report, const Config& config) {
  const auto key = read_site_key(config);
  ledger::Client client{{config.ledger.url, config.ledger.ca_file},
                        key ? std::optional{*key} : std::nullopt};
  const auto info = client.info();
  const bool has_key = report.need("ledger", key);
  if (!report.need("ledger", info, "check [ledger] url, and that the ledger runs")) return;
  check_clock(report, "the ledger's clock", info->now);
  if (!has_key) return;
  const auto party = client.whoami();
  if (party && party->role == ledger::Role::site && party->name == config.site.name) {
    return report.pass("ledger",
                       fmt::format("{} knows this key as site {}", config.ledger.url, party->name));
  }
  report.fail(
      "ledger",
      party ? fmt::format("the ledger knows the site's key as {} {}", name_of(party->role),
                          in_quotes(party->name))
            : party.error().cause,
      fmt::format(
          "have its admin run 'spillway ledger add-site {} {}.pub', or run 'spillway site enrol'",
          config.site.name, config.site.key));
}

void check_chain(CheckReport& report, const Config& config) {
  const Config::Chain& table = *config.chain;
  const auto key = read_chain_key(config);
  if (!report.need("chain", key)) return;
  const SystemClock clock;
  chain::Nodes nodes{{table.id, table.rpc, table.ca_file}, clock};
  std::int64_t balance = 0;
  chain::ModuleVersions versions;
  std::int64_t gas = 0;
  Seconds runtime_max{};
  const auto visited = nodes.visit([&](const chain::View& view) {
    versions = view.versions();
    if (!check_release(versions)) return;
    balance = view.balance(key->address(), table.denom);
    gas = chain::payment_gas(view.rewards_made());
    runtime_max = view.runtime_max();
  });
  if (!report.need("chain", visited) || !report.need("chain", check_release(versions))) return;
  for (const std::string& fault : nodes.faults())
    report.warn("chain", fault, "repair it, or take it out of [chain] rpc");
  report.need("chain",
              chain::check_can_bill(gas, balance, {table.denom, table.gas_price, table.max_gas}));
  report.otherwise(
      "chain",
      fmt::format("{} has the account {}; a job may last {}, and a payment needs "
                  "about {} gas of max_gas {}",
                  table.id, key->address(), format_duration(runtime_max), gas, table.max_gas));
}

void check_journal(CheckReport& report, const Config& config) {
  const std::string path = Journal::path_in(config.site.state_dir);
  if (access(path.c_str(), F_OK) != 0) return;  // The daemon has not run yet.
  auto journal = Journal::open_to_read(path);
  const auto findings = journal ? examine(*journal) : fail(journal.error());
  if (!report.need("journal", findings)) return;
  for (const std::string& damage : findings->damage)
    report.fail("journal", damage,
                "check the disk; spillwayd sets a damaged job aside, and 'spillway site restore' "
                "mends the rest");
  for (const std::string& item : findings->set_aside)
    report.warn("journal", "set aside at " + item, "check the disk if it was damage");
  report.otherwise("journal", path + " is sound");
}

void check_daemon(CheckReport& report, const Config& config) {
  const auto answer = ask_daemon(config.site.state_dir, {Verb::status});
  if (!answer) return report.warn("daemon", answer.error().cause, answer.error().fix);
  for (const std::string& problem : answer->status->problems)
    report.warn("daemon", problem, "see its log: journalctl -u spillwayd");
  if (!answer->status->closed.empty() && (answer->status->draining || answer->status->healthy))
    report.warn("daemon", answer->status->closed, "'spillway site resume' ends a drain");
  report.otherwise("daemon", "spillwayd runs, and is healthy");
}

void check_all(CheckReport& report, const Arguments& arguments) {
  const Seconds wait_max = must(parse_duration(arguments.get("--wait", "60s")));
  const Origin origin = must(Origin::of(config_path(arguments)));
  const auto text = read_file(origin.config_path, config_bytes_max);
  if (!report.need("config", text, "write one with 'spillway site init'")) return;
  std::vector<std::string> dropped;
  const auto config = parse_served(*text, origin, dropped);
  if (!report.need("config", config)) return;
  for (const std::string& why : dropped) report.warn("config", why, "run this as root");
  report.otherwise("config", origin.config_path + " is valid");

  WorkspaceSettings workspace = workspace_settings(*config);
  if (workspace.tenants.empty() && !workspace.pool_users.empty()) {
    workspace.tenants[stand_in_for(workspace.pool_users.back())].user = workspace.pool_users.back();
  }
  const auto launcher = must(
      Launcher::start({slurm_role(slurm_settings(*config, origin)), workspace_role(workspace)}));
  const bool has_workspace = check_mounts(report, *config);
  check_files(report, *config, origin);
  if (has_workspace) report.need("users", check_former_tenants(*config));
  check_people(report, *config, origin);
  if (!config->ledger.url.empty()) check_ledger(report, *config);
  if (config->chain) check_chain(report, *config);
  if (config->containers) check_containers(report, *config->containers);
  check_journal(report, *config);
  check_daemon(report, *config);
  const auto cluster = check_slurm(report, *config, *launcher);
  if (!has_workspace) return;
  if (!cluster || workspace.tenants.empty() || wait_max == Seconds{}) {
    return report.warn("workspace", "no test job was run",
                       "it needs Slurm, a tenant or a pool, and a --wait above 0s");
  }
  const auto& [tenant, terms] = *workspace.tenants.begin();
  check_workspace(report, *config, *cluster, *launcher, {tenant, terms.user}, wait_max);
}

}  // namespace

int run_doctor(const Arguments& arguments) {
  CheckReport report;
  check_all(report, arguments);
  const auto count = [&](Grade grade) {
    return std::ranges::count(report.all(), grade, &CheckResult::grade);
  };
  if (arguments.has("--json")) {
    print_json(report.all());
  } else {
    Table table;
    for (const CheckResult& each : report.all()) {
      table.add({std::string{name_of(each.grade)}, each.check, each.finding});
      if (!each.fix.empty()) table.add({"", "", "fix: " + each.fix});
    }
    print(fmt::format("{}\n{} failure(s), {} warning(s)\n", table.text(), count(Grade::failure),
                      count(Grade::warning)));
  }
  return count(Grade::failure) > 0 ? 1 : 0;
}

}  // namespace spillway::cli

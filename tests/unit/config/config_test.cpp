#include "config/config.hpp"

#include <filesystem>

#include "adapters/files/files.hpp"
#include "core/base/input_limits.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

constexpr const char* smallest = R"([site]
name = "hilltop"
key = "site.key"
state_dir = "/var/lib/spillway/"
workspace_dir = "../shared"
[ledger]
url = "http://127.0.0.1:7420"
[partitions.batch]
cpu_hour = "0.02"
[tenants.acme]
key = "acme.key.pub"
user = "acme"
)";

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  REQUIRE(text.contains(from));
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

Result<Config> parse(const std::string& text) { return parse_config(text, "/etc/sw/d.toml"); }

TEST_CASE("The example config is read as it is written") {
  const Config config = ok(load_config(EXAMPLE_CONFIG));
  CHECK(config.site.name == "hilltop");
  CHECK_FALSE(config.site.user);
  CHECK(config.partitions.at("batch").prices.memory_gib_hour == Money{2000});
  CHECK(config.partitions.at("gpu").prices.memory_gib_hour == Money{0});
  CHECK(config.partitions.at("gpu").prices.gpu_hour.at("a100") == Money{1'500'000});
  CHECK(config.tenants.at("acme").key == "/etc/spillway/tenants/acme.key.pub");
}

TEST_CASE("The example's commented keys all exist, and show the true defaults") {
  std::string text = ok(read_file(EXAMPLE_CONFIG, limits::mib));
  text = replaced(replaced(text, "\n#", "\n"), "\n ", "\n# ");
  const Config config = ok(parse(text));
  const Config defaults;
  CHECK(config.site.user == "spillway");
  CHECK(config.site.log_level == defaults.site.log_level);
  CHECK(config.ledger.ca_file == "/etc/spillway/ledger-ca.pem");
  CHECK(config.slurm.token_file == "/etc/spillway/slurm.jwt");
  CHECK(config.slurm.conf == "/etc/slurm/slurm.conf");
  CHECK(config.limits.overall.amounts.at("jobs") == defaults.limits.overall.amounts.at("jobs"));
  CHECK(config.limits.unstartable_after == defaults.limits.unstartable_after);
  CHECK(config.metering.interval == defaults.metering.interval);
  CHECK(config.metering.lost_after == defaults.metering.lost_after);
  CHECK(config.metering.accounting_wait == defaults.metering.accounting_wait);
  CHECK(config.partitions.at("batch").limits.walltime == Seconds{2 * 86400});
  CHECK(config.partitions.at("batch").default_walltime == Seconds{3600});
  CHECK(config.tenants.at("acme").account == "acme");
  CHECK(config.site.min_tenant_uid == defaults.site.min_tenant_uid);
  CHECK(config.storage.journal_retention == defaults.storage.journal_retention);
  CHECK(config.idle.grace == defaults.idle.grace);
  CHECK(config.idle.cpu_percent == defaults.idle.cpu_percent);
  CHECK(config.partitions.at("batch").service_units == Config::Partition{}.service_units);
  CHECK(
      in_words(config.limits.overall) ==
      "512 CPUs, 8 GPUs, 4 a100 GPUs, 100 jobs in Slurm, 2048G of memory, 16 nodes, 600 submits a "
      "minute, 400 tasks at once, 2-00:00:00 of walltime, 1000 tasks in an array, 12:00:00 in "
      "Slurm's queue");
}

TEST_CASE("Relative paths start at the config's folder") {
  const Config config = ok(parse(smallest));
  CHECK(config.site.key == "/etc/sw/site.key");
  CHECK(config.site.state_dir == "/var/lib/spillway");
  CHECK(config.site.workspace_dir == "/etc/shared");
  CHECK(ok(parse_config(smallest, "d.toml")).site.key ==
        (std::filesystem::current_path() / "site.key").string());
}

TEST_CASE("A config saved on Windows reads the same") {
  const Config config = ok(parse("\xEF\xBB\xBF" + replaced(smallest, "\n", "\r\n")));
  CHECK(config.tenants.at("acme").user == "acme");
}

TEST_CASE("An operator's order sets a limit as the file would, or lifts it") {
  Config config = ok(parse(smallest));
  const SiteLimits& acme = config.tenants.at("acme").limits;
  for (const auto& [key, value] : {std::pair{"max_memory", "2g"},
                                   {"max_gpus.a100", "0"},
                                   {"budget", "12"},
                                   {"max_walltime", "2h"}}) {
    ok(apply_override(config, std::string{"tenants.acme."} + key, value));
  }
  CHECK(in_words(acme) == "12.000000, 0 a100 GPUs, 2G of memory, 02:00:00 of walltime");
  for (const std::string key : {"max_gpus.a100", "budget", "max_walltime"})
    ok(apply_override(config, "tenants.acme." + key, "None"));
  CHECK(in_words(acme) == "2G of memory");
  CHECK(
      has(why(apply_override(config, "tenants.acme.max_cpu", "none")), "did you mean 'max_cpus'"));
  CHECK(has(why(apply_override(config, "tenants.acme.user", "root")), "not a known key"));
  CHECK(has(why(apply_override(config, "tenants.bolt.max_cpus", "1")), "in no table"));
  CHECK(has(why(apply_override(config, "limits.max_jobs", "none")), "always has a value"));
  CHECK(has(why(apply_override(config, "partitions.batch.max_cpus", "-1")), "cannot be -1"));
}

TEST_CASE("A site sells on a ledger, a chain or both") {
  const std::string address = "ve1tpnes659eezmh853e3m6vvdh63mqkfx6sewvn4";
  const std::string both =
      smallest + ("addresses = ['" + address) +
      "']\n[containers]\n[chain]\nid = 'test-1'\nrpc = ['https://n']\nkey = 'c'\n";
  const std::string ledger = "[ledger]\nurl = \"http://127.0.0.1:7420\"";
  const std::string alone = replaced(replaced(both, ledger, ""), "key = \"acme.key.pub\"", "");
  CHECK(ok(parse(alone)).chain ==
        Config::Chain{.id = "test-1", .rpc = {"https://n"}, .key = "/etc/sw/c"});
  CHECK(ok(parse(both + "currency = 'USD'\nrate = '2.5'")).chain->rate == Money{2'500'000});
  CHECK(has(why(parse(both)), "lacks the key 'currency'"));
  CHECK(has(why(parse(replaced(smallest, ledger, ""))), "has no [ledger]"));
  CHECK(has(why(parse(replaced(alone, "[containers]", ""))), "needs containers"));
  CHECK(has(why(parse(replaced(alone, "sewvn4", "sewvn5"))), "wrong character"));
  CHECK(has(why(parse(replaced(alone, "'" + address + "'", ""))), "lacks the key 'key'"));
  CHECK(has(why(parse(alone + "[tenants.b]\nuser = 'b'\naddresses = ['" + address + "']")),
            "also acme's"));
}

TEST_CASE("Hours follow the site's wall clock, past midnight and into summer time") {
  const Hours hours = ok(parse_hours({"mon,Wed-Friday 18:00-07:00", "Sun"}));
  const auto open_at = [&](const char* utc) {
    return is_open(hours, "Europe/Oslo", ok(parse_rfc3339(utc)));
  };
  CHECK_FALSE(open_at("2027-03-22T16:59:59Z"));  // A Monday.
  CHECK(open_at("2027-03-22T17:00:00Z"));
  CHECK(open_at("2027-03-23T05:59:59Z"));
  CHECK_FALSE(open_at("2027-03-23T06:00:00Z"));
  CHECK_FALSE(open_at("2027-03-23T20:00:00Z"));
  CHECK(open_at("2027-03-27T05:00:00Z"));
  CHECK(open_at("2027-03-28T21:59:59Z"));
  CHECK_FALSE(open_at("2027-03-28T22:00:00Z"));
  CHECK(open_at("2027-03-29T16:00:00Z"));
  for (const char* bad : {"Mo", "9-17", "09:00", "25:00-26:00", "08:00-08:00", "Mon-Tue-Wed"})
    CHECK_FALSE(parse_hours({bad}));
}

TEST_CASE("A fault in the config is reported with its file, line and fix") {
  struct Case {
    std::string_view from, to, start, fix;
  };
  const auto each = GENERATE(values<Case>({
      {"state_dir", "statedir", "4: site.statedir is not a known", "did you mean 'state_dir'"},
      {"cpu_hour", "CPU_Hour", "9: partitions.batch.CPU_Hour is not", "did you mean 'cpu_hour'"},
      {"[tenants.", "[tenant.", "10: tenant is not a known key", "did you mean 'tenants'"},
      {"url =", "colour =", "7: ledger.colour is not a known", "the keys here are url, ca_file"},
      {"user = \"acme\"", "", "10: tenants.acme lacks the key 'user'", "add it"},
      {"[partitions.batch]\ncpu_hour = \"0.02\"", "", "1: the file has no [partitions]", "add it"},
      {".batch]\ncpu_hour = \"0.02\"", "]", "8: partitions must list", "[partitions.batch]"},
      {".batch]", "]", "9: partitions.cpu_hour must be a table", "write it as"},
      {"\"0.02\"", "0.02", "9: partitions.batch.cpu_hour is a TOML number", "put it in quotes"},
      {"\"0.02\"", "\"0,02\"", "9: partitions.batch.cpu_hour is not valid", "0,02"},
      {"\"0.02\"", "\"-1\"", "9: partitions.batch.cpu_hour is not valid", "price"},
      {"cpu_hour", "gpu_hour", "9: partitions.batch.gpu_hour must give", "{ a100 ="},
      {"cpu_hour", "preemptible", "9: partitions.batch.preemptible must be true", "without quotes"},
      {"cpu_hour = \"0.02\"", "max_walltime = 60", "9: partitions.batch.max_walltime must", "5m"},
      {"cpu_hour = \"0.02\"", "max_walltime = \"5s\"", "9: partitions.batch.max_w", "from 60s"},
      {"cpu_hour = \"0.02\"", "max_walltime = \"1h\"\ndefault_walltime = \"2h\"",
       "10: partitions.batch.default_walltime is longer", "shorten"},
      {"\"hilltop\"", "\"Hill Top\"", "2: site.name is not valid", "lower-case"},
      {"\"hilltop\"", "hilltop", "2: this is not valid TOML", "plain quotes"},
      {"\"site.key\"", "\"\"", "3: site.key is empty", "such as"},
      {"\"site.key\"", "\"~/site.key\"", "3: site.key starts with ~", "whole path"},
      {"http://", "", "7: ledger.url is not a URL", "https://"},
      {"tenants.acme", "tenants.\"../x\"", "10: tenants.../x is not valid", "lower-case"},
      {"user = \"acme\"", "user = \"root\"", "12: tenants.acme.user may not be root", "unprivi"},
      {"[ledger]", "[slurm]\nauth = \"jwt\"\n[ledger]", "7: slurm.auth is \"jwt\"", "token_file"},
      {"[ledger]", "[slurm]\nauth = \"ssh\"\n[ledger]", "7: slurm.auth cannot be", "munge, jwt"},
      {"[ledger]", "[limits]\nmax_jobs = 0\n[ledger]", "7: limits.max_jobs cannot be 0", "from 1"},
      {"[ledger]", "[limits]\nmax_jobs = \"9\"\n[ledger]", "7: limits.max_jobs must", "without"},
      {"[ledger]", "[limits]\nmax_memory = \"512K\"\n[ledger]", "7: limits.max_memory is less",
       "unit"},
      {"[ledger]", "[limits]\nbudget = \"5\"\n[ledger]", "7: limits.budget is not a known",
       "keys here"},
      {"[ledger]", "time_zone = \"Mars\"\n[ledger]", "6: site.time_zone is not valid",
       "list-timezones"},
      {"[ledger]", "[pool]\nusers = [\"acme\"]\n[ledger]", "7: pool.users holds 'acme'",
       "each user once"},
      {"[ledger]", "[pool]\nusers = [\"root\"]\n[ledger]", "7: pool.users is not valid",
       "unprivileged"},
      {"[ledger]", "[idle]\ngpu_command = [\"smi\"]\n[ledger]", "7: idle.gpu_command does not",
       "/usr"},
      {"[ledger]", "[classes.a]\ndefault = true\n[classes.b]\ndefault = true\n[ledger]",
       "6: classes has several", "in one"},
      {"[ledger]",
       "[[maintenance]]\nstart = 2027-03-01T06:00:00Z\nend = 2027-03-01T05:00:00Z\n[ledger]",
       "8: maintenance.end is not after", "later"},
      {"[ledger]", "[[maintenance]]\nstart = 2027-03-01T06:00:00\n[ledger]",
       "7: maintenance.start is not valid", "00Z"},
      {"cpu_hour = \"0.02\"", "hours = [\"nights\"]", "9: partitions.batch.hours is not valid",
       "Sat-Sun"},
      {"cpu_hour = \"0.02\"", "tenants = [\"acne\"]", "9: partitions.batch.tenants holds 'acne'",
       "[tenants.acne]"},
      {"user = \"acme\"", "user = \"acme\"\ngroup = \"uni\"", "13: tenants.acme.group names no",
       "[groups.uni]"},
      {"user = \"acme\"", "user = \"acme\"\nbudget = 5", "13: tenants.acme.budget must be a string",
       "quotes"},
  }));
  const std::string message = why(parse(replaced(smallest, each.from, each.to)));
  CAPTURE(each.to, message);
  CHECK(message.starts_with("/etc/sw/d.toml:" + std::string{each.start}));
  CHECK(has(message, each.fix));
}

TEST_CASE("A config that is not there is named") {
  CHECK(has(why(load_config("/nonexistent/d.toml")), "/nonexistent/d.toml"));
}

}  // namespace
}  // namespace spillway::test

#include "config/config.hpp"

#include <filesystem>

#include "adapters/files/files.hpp"
#include "core/limits.hpp"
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
  CHECK(config.limits.max_jobs == defaults.limits.max_jobs);
  CHECK(config.limits.unstartable_after == defaults.limits.unstartable_after);
  CHECK(config.metering.interval == defaults.metering.interval);
  CHECK(config.metering.lost_after == defaults.metering.lost_after);
  CHECK(config.metering.accounting_wait == defaults.metering.accounting_wait);
  CHECK(config.partitions.at("batch").max_walltime == Seconds{2 * 86400});
  CHECK(config.partitions.at("batch").default_walltime == Seconds{3600});
  CHECK(config.tenants.at("acme").account == "acme");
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

#include "config/edit.hpp"

#include <regex>

#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

const std::string head = R"([site]
name = "hilltop"
key = "site.key"
state_dir = "/var/lib/spillway"
workspace_dir = "/shared"
[ledger]
url = "http://127.0.0.1:7420"
[partitions.batch]  # The old nodes.
cpu_hour = "0.02"
)";
const std::string bolt = "# Bolt pays late.\n[tenants.bolt]\nkey = \"b.pub\"\nuser = \"bolt\"\n";

Config::Tenant run_by(const std::string& user) {
  Config::Tenant tenant;
  tenant.key = "a.pub";
  tenant.user = user;
  return tenant;
}

}  // namespace

TEST_CASE("A tenant is added and removed again, however the file was saved") {
  const std::string line_end = GENERATE("\n", "\r\n");
  const auto saved = [&, bom = std::string{GENERATE("", "\xEF\xBB\xBF")}](const std::string& text) {
    return bom + std::regex_replace(text, std::regex{"\n"}, line_end);
  };
  const std::string added =
      with_tenant(saved(head + bolt + "# The end."), "f", "acme", run_by("acme")).value();
  CHECK(added ==
        saved(head + bolt + "# The end.\n\n[tenants.acme]\nkey = \"a.pub\"\nuser = \"acme\"\n"));
  CHECK(without_tenant(added, "f", "acme").value() == saved(head + bolt + "# The end.\n\n"));
  CHECK_FALSE(with_tenant(added, "f", "acme", run_by("other")));
}

TEST_CASE("A tenant is removed in any of TOML's forms, and from the partitions' lists") {
  const auto [before, after] = GENERATE(table<std::string, std::string>({
      {"[tenants.acme]\n# Why.\nkey = \"a\"\nuser = \"a\"\naddress = \"\"\"\n[x]\n\"\"\"\n" + bolt +
           "[tenants.acme.max_gpus]\nt4 = 1\n",
       "# Why.\n" + bolt},
      {"[tenants]\nacme = { key = \"a\", user = \"a\" }\n" + bolt, "[tenants]\n" + bolt},
      {"[tenants]\nacme.key = \"a\"\nacme.user = \"a\"\n" + bolt, "[tenants]\n" + bolt},
      {"tenants = [\"acme\", \"bolt\"]  # Both.\n[tenants.acme]\nkey = \"a\"\nuser = \"a\"\n" +
           bolt,
       "tenants = [\"bolt\"]  # Both.\n" + bolt},
      {"tenants = [\"bolt\", 'acme']\n[tenants.acme]\nkey = \"a\"\nuser = \"a\"\n" + bolt,
       "tenants = [\"bolt\"]\n" + bolt},
  }));
  CHECK(without_tenant(head + before, "f", "acme").value() == head + after);
}

TEST_CASE("Where a line holds another tenant too, nothing is removed") {
  const std::string both =
      R"(tenants = { acme = { key = "a", user = "a" }, bolt = { key = "b", user = "b" } })";
  CHECK(without_tenant(both + "\n" + head, "f", "acme").error().fix.contains("by hand"));
}

}  // namespace spillway::test

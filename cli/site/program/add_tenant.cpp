// spillway site tenant add
#include <fmt/format.h>

#include <filesystem>

#include "adapters/workspace/owners.hpp"
#include "cli/framework/output.hpp"
#include "cli/framework/retry.hpp"
#include "cli/site/program/checks.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/config_change.hpp"
#include "config/edit.hpp"
#include "core/base/text.hpp"
#include "daemon/admin/socket.hpp"
#include "ledger/client/client.hpp"

namespace spillway::cli {
namespace {

namespace fs = std::filesystem;

// What is left for the operator or the ledger's admin.
struct Step {
  std::string why;
  std::string command;
};
using Steps = std::vector<Step>;

// They go into commands that the operator will paste.
void check_plain(const std::string& option, const std::string& name) {
  const auto is_plain = [](unsigned char each) {
    return std::isalnum(each) || std::string_view{"._-@"}.contains(static_cast<char>(each));
  };
  if (!name.empty() && !name.starts_with('-') && std::ranges::all_of(name, is_plain)) return;
  throw Failure{Reason::invalid, fmt::format("{} {} is not a plain name", option, in_quotes(name)),
                "use letters, digits, '.', '_', '-' and '@'"};
}

// Returns whether the file has this very tenant already, so that the command is safe to repeat.
bool is_known(const Config& config, const std::string& name, const PublicKey& key,
              const Config::Tenant& wanted) {
  const auto keys = must(read_tenant_keys(config));
  for (const auto& [other, its_key] : keys) {
    if (other != name && its_key == key)
      throw Failure{Reason::conflict, "that is the key of tenant " + other,
                    "each tenant needs a key of its own"};
  }
  const auto known = config.tenants.find(name);
  if (known == config.tenants.end()) return false;
  if (keys.contains(name) && keys.at(name) == key && known->second.user == wanted.user &&
      (wanted.account.empty() || known->second.account == wanted.account))
    return true;
  throw Failure{Reason::conflict,
                fmt::format("the config has tenant {} with another key, user or account", name),
                fmt::format("edit [tenants.{}], or remove the tenant first", name)};
}

void check_user(Steps& steps, const Config& config, const std::string& name) {
  const std::string& wanted = config.tenants.at(name).user;
  must(check_users(config));
  const auto user = find_user(wanted);
  if (!user) {
    steps.push_back(
        {fmt::format(
             "The Unix user {} does not exist. Make it for every node; until then its jobs wait",
             wanted),
         "sudo useradd --no-create-home --shell /usr/sbin/nologin " + wanted});
    return;
  }
  if (geteuid() != 0) return;
  const FolderOwners owners = owners_in(workspace_settings(config).folders());
  must(check_sole_tenant(owners, *user, name));
  for (const auto& [uid, folder] : owners) {
    if (folder.filename() != name || uid == user->uid) continue;
    throw Failure{
        Reason::conflict,
        fmt::format("{} belongs to another user than {}", folder.string(), wanted),
        fmt::format(
            "give the tenant its old user, or run 'spillway site tenant remove {} --erase' first",
            name)};
  }
}

void check_account(Steps& steps, const Config& config, const std::string& name,
                   const Origin& origin) {
  const Config::Tenant& tenant = config.tenants.at(name);
  const auto launcher = must(Launcher::start({slurm_role(slurm_settings(config, origin))}));
  const auto slurm = examine_slurm(*launcher);
  if (!slurm) {
    steps.push_back({"Its Slurm account could not be checked, since " + slurm.error().cause,
                     "sudo spillway site doctor"});
    return;
  }
  if (!slurm->has_accounting) return;
  const auto own = slurm->associations.find(tenant.user);
  const auto is_meant = [&](const Association& each) {
    return tenant.account.empty() ? each.is_default : each.account == lower_case(tenant.account);
  };
  if (own != slurm->associations.end() && std::ranges::any_of(own->second, is_meant)) return;
  const std::string account = tenant.account.empty() ? name : tenant.account;
  steps.push_back(
      {fmt::format("The user {} has no Slurm account{}{}", tenant.user,
                   tenant.account.empty() ? "" : " " + account,
                   slurm->enforces_accounts ? ", so Slurm would refuse its jobs" : ""),
       fmt::format("sudo sacctmgr -i add account {0}; sudo sacctmgr -i add user {1} account={0}",
                   account, tenant.user)});
}

void store_key(const fs::path& file, const PublicKey& key) {
  if (read_public_key(file).value_or(PublicKey{}) == key) return;
  std::error_code ignored;
  fs::create_directories(file.parent_path(), ignored);
  fs::remove(file, ignored);
  must(write_new_file(file, key.pem(), 0644));
}

void enrol(Steps& steps, const Config& config, const fs::path& admin_key, const std::string& name,
           const PublicKey& key, Money credit) {
  const std::string add =
      fmt::format("spillway ledger add-tenant {} {}", name, config.tenants.at(name).key);
  const std::string fund = fmt::format("spillway ledger credit {} {}", name,
                                       credit == Money{} ? "AMOUNT" : to_string(credit));
  if (!fs::exists(admin_key)) {
    steps.push_back(
        {"Unless the ledger knows the tenant, its admin must add it, and give it credit",
         add + "; " + fund});
    return;
  }
  ledger::Client client{{config.ledger.url, config.ledger.ca_file},
                        must(read_secret_key(admin_key))};
  if (const auto added =
          Retry::brief()([&] { return client.add_party({ledger::Role::tenant, name, key}); });
      !added) {
    steps.push_back(
        {"The ledger did not take the tenant, since " + added.error().cause, add + "; " + fund});
    return;
  }
  if (credit == Money{}) {
    print("The ledger knows it.\n");
    steps.push_back({"Unless it has credit, the ledger's admin must give it some", fund});
    return;
  }
  const auto balance =
      must(client.credit(name, credit, fmt::format("enrol-{}-{}", config.site.name, name)));
  print(fmt::format("The ledger knows it, with {} available.\n",
                    with_currency(balance.available, balance.currency)));
}

}  // namespace

int add_tenant(const Arguments& arguments) {
  const std::string name = arguments.get("NAME");
  must(check_party_name(name));
  const PublicKey key = must(read_public_key(arguments.get("KEY")));
  const Money credit = must(parse_money(arguments.get("--credit", "0")));
  Config::Tenant tenant;
  tenant.key = fmt::format("tenants/{}.key.pub", name);
  tenant.user = arguments.get("--user");
  tenant.account = arguments.get("--account");
  check_plain("--user", tenant.user);
  if (arguments.has("--account")) check_plain("--account", tenant.account);

  const ConfigChange change{arguments};
  const bool is_repeat =
      is_known(must(parse_config(change.text(), change.path())), name, key, tenant);
  const std::string text =
      is_repeat ? change.text() : must(with_tenant(change.text(), change.path(), name, tenant));
  const Config config = must(parse_config(text, change.path()));
  Steps steps;
  check_user(steps, config, name);
  check_account(steps, config, name, must(Origin::of(change.path())));

  store_key(config.tenants.at(name).key, key);
  if (change.apply(text, config.site.state_dir)) {
    must(ask_daemon(config.site.state_dir, {Verb::readmit_tenant, name}));
    print(fmt::format("The site serves tenant {}, as the user {}.\n", name, tenant.user));
  } else {
    print(fmt::format("Tenant {} is in {}, with the user {}.\n", name, change.path(), tenant.user));
    steps.push_back({"The daemon is not running", "sudo systemctl start spillwayd"});
  }
  if (!config.ledger.url.empty())
    enrol(steps, config, fs::path{change.path()}.replace_filename("admin.key"), name, key, credit);
  for (const auto& [why, command] : steps)
    print(fmt::format("\n{}:\n  {}\n", printable(why), printable(command)));
  return 0;
}

}  // namespace spillway::cli

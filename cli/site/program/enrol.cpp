// spillway site enrol
#include <fmt/format.h>

#include <filesystem>

#include "cli/framework/paging.hpp"
#include "cli/framework/retry.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/config_file.hpp"
#include "daemon/process/settings.hpp"

namespace spillway::cli {
namespace {

constexpr Seconds offer_wait_max{20};

bool has_offer(ledger::Client& client, const std::string& site) {
  const auto deadline = std::chrono::steady_clock::now() + offer_wait_max;
  for (Pace pace; std::chrono::steady_clock::now() < deadline; pace.wait()) {
    for (const ledger::Offer& offer : all_offers(client)) {
      if (offer.offering.site == site) return true;
    }
  }
  return false;
}

}  // namespace

int enrol_site(const Arguments& arguments) {
  const Config config = must(load_config(config_path(arguments)));
  if (config.ledger.url.empty())
    throw Failure{Reason::invalid, "the config has no [ledger]",
                  "on a chain, spillwayd registers the site itself"};
  const Money credit = must(parse_money(arguments.get("--credit", "0")));
  const std::string beside =
      std::filesystem::path{config_path(arguments)}.replace_filename("admin.key");
  ledger::Client client{{config.ledger.url, config.ledger.ca_file},
                        must(read_secret_key(arguments.get("--key", beside)))};
  const ledger::Party site{ledger::Role::site, config.site.name,
                           must(read_site_key(config)).public_key()};
  must(Retry::brief()([&] { return client.add_party(site); }));
  print(fmt::format("The ledger knows the site {}.\n", site.name));
  for (const auto& [name, key] : must(read_tenant_keys(config))) {
    must(client.add_party({ledger::Role::tenant, name, key}));
    print(fmt::format("The ledger knows the tenant {}.\n", name));
    if (credit == Money{}) continue;
    const auto balance =
        must(client.credit(name, credit, fmt::format("enrol-{}-{}", site.name, name)));
    print(
        fmt::format("It has {} available.\n", with_currency(balance.available, balance.currency)));
  }
  flush();
  if (!has_offer(client, site.name)) {
    throw Failure{Reason::unavailable, "the site has published no offer yet",
                  "start spillwayd, or see 'spillway site doctor'"};
  }
  print("The site's offer is published.\n");
  return 0;
}

}  // namespace spillway::cli

// spillway whoami
#include <fmt/core.h>

#include "cli/framework/connection.hpp"
#include "cli/framework/paging.hpp"
#include "cli/keys/commands.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

struct ShownSetting {
  Chosen chosen;
};
void describe(Json& json, ShownSetting& shown) {
  json.field("value", shown.chosen.value);
  json.field("source", shown.chosen.source);
}

struct SiteStanding {
  std::string site;
  bool online = false;
  bool serves_you = false;
};
void describe(Json& json, SiteStanding& standing) {
  json.field("site", standing.site);
  json.field("online", standing.online);
  json.field("serves_you", standing.serves_you);
}

struct Self {
  std::map<std::string, ShownSetting> settings;
  ledger::Party party;
  std::optional<ledger::Balance> balance;
  std::vector<SiteStanding> sites;
};
void describe(Json& json, Self& self) {
  describe(json, self.party);
  json.sparse("balance", self.balance);
  json.field("settings", self.settings);
  json.field("sites", self.sites);
}

void print_settings(const Self& self) {
  Table table{{"SETTING", "VALUE", "FROM"}};
  const auto add = [&](const char* key) {
    const auto& [value, source] = self.settings.at(key).chosen;
    table.add({key, value.empty() ? "-" : value, source});
  };
  add("profile");
  for (const Setting& setting : all_settings) add(setting.key);
  print(table.text());
}

void print_standing(const Self& self) {
  const ledger::Party& party = self.party;
  std::string who = fmt::format("{} {}", name_of(party.role), party.name);
  if (party.delegation && !party.delegation->member.empty())
    who = fmt::format("member {} of {}", party.delegation->member, who);
  if (self.balance)
    who += ", with " + with_currency(self.balance->available, self.balance->currency) + " to spend";
  print(fmt::format("\nYou are {}.\n", printable(who)));
  if (!party.suspension.empty())
    print("The market's admin has suspended you: " + printable(party.suspension) + "\n");
  if (party.role != ledger::Role::tenant) return;
  Table table{{"SITE", "STATE", "SERVES YOU"}};
  for (const auto& [site, online, serves_you] : self.sites) {
    table.add({site, online ? "online" : "offline",
               serves_you ? "yes" : "no: send its operator your public key"});
  }
  print("\n" + (table.empty() ? "No site has published an offer yet.\n" : table.text()));
}

int whoami(const Arguments& arguments) {
  const bool json = arguments.has("--json");
  Self self;
  self.settings["profile"] = {profile_name(arguments)};
  for (const Setting& setting : all_settings)
    self.settings[setting.key] = {setting_of(arguments, setting)};
  if (!json) print_settings(self);  // They help most when the ledger cannot be asked.
  auto client = connect(arguments);
  self.party = must(client.whoami());
  if (self.party.role == ledger::Role::tenant) {
    self.balance = must(client.balance());
    const Lineage keys = lineage_for(self.party, arguments);
    for (const ledger::Offer& offer : all_offers(client))
      self.sites.push_back({offer.offering.site, offer.online, serves(offer.offering, keys)});
  }
  json ? print_json(self) : print_standing(self);
  return 0;
}

}  // namespace

Command whoami_command() {
  return {.name = "whoami",
          .summary = "Show who you are, where each setting comes from, and which sites serve you",
          .parameters = with_connection({json_flag()}),
          .example = "spillway whoami",
          .run = whoami};
}

}  // namespace spillway::cli

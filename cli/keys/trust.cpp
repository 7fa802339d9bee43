// spillway trust list and accept
#include <fmt/core.h>

#include "adapters/files/files.hpp"
#include "cli/keys/commands.hpp"
#include "cli/keys/site_trust.hpp"

namespace spillway::cli {
namespace {

struct Listed {
  std::string site;
  KnownSite known;
  std::string first_key_file;
};
void describe(Json& json, Listed& listed) {
  json.field("site", listed.site);
  json.field("key", listed.known.key);
  json.field("signs", listed.known.signs);
  json.field("first_key_file", listed.first_key_file);
}

int list_trusted(const Arguments& arguments) {
  auto client = connect(arguments, Caller::anyone);
  Trust trust{arguments, client};
  const KnownSites& memory = trust.memory();
  std::vector<Listed> all;
  Table table{{"SITE", "KEY", "SIGNS", "FIRST KEY"}};
  for (const std::string& site : memory.names()) {
    const auto known = must(memory.find(site));
    if (!known) continue;
    all.push_back({site, *known, memory.key_file(site, 1)});
    table.add({site, known->key.text(), known->signs ? "yes" : "no", all.back().first_key_file});
  }
  if (arguments.has("--json")) {
    print_json(all);
  } else {
    print(table.empty() ? "You have used no site of this ledger yet.\n" : table.text());
  }
  return 0;
}

int accept(const Arguments& arguments) {
  const std::string site = arguments.get("SITE");
  const PublicKey key = must(read_public_key(arguments.get("FILE")));
  auto client = connect(arguments, Caller::anyone);
  Trust trust{arguments, client};
  trust.accept({site, key, !arguments.has("--unsigned")});
  print(fmt::format("You trust site '{}' with the key {}.\n", site, trust.site(site).key.text()));
  return 0;
}

}  // namespace

Group trust_group() {
  using enum Parameter::Kind;
  return {"trust",
          "See and change the sites' keys that you trust",
          {{.name = "list",
            .summary = "List the keys that were remembered at each site's first use",
            .parameters = with_connection({json_flag()}),
            .example = "spillway trust list",
            .run = list_trusted},
           {.name = "accept",
            .summary = "Trust the key that a site's operator has given you",
            .parameters = with_connection(
                {{word, "SITE", "The site's name"},
                 {word, "FILE", "Its public key, which must not come from the ledger"},
                 {flag, "--unsigned", "The site runs version 0.1.0, which signs no answers"}}),
            .example = "spillway trust accept hilltop hilltop.key.pub",
            .run = accept,
            .details = "It fails if the ledger names another key. Yours is kept all the same."}}};
}

}  // namespace spillway::cli

// spillway billing
#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>

#include "cli/finance/commands.hpp"
#include "cli/framework/connection.hpp"
#include "cli/framework/retry.hpp"
#include "core/base/text.hpp"
#include "core/billing/iso_codes.hpp"
#include "core/billing/legal_entity.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

struct Field {
  const char* option;
  const char* label;
  std::string LegalEntity::* text;
};

constexpr auto fields = std::to_array<Field>({{"--name", "Legal name", &LegalEntity::name},
                                              {"--address", "Address", &LegalEntity::address},
                                              {"--country", "Country", &LegalEntity::country},
                                              {"--tax-id", "Tax ID", &LegalEntity::tax_id},
                                              {"--order", "Order or fund", &LegalEntity::order}});

// Returns whether any was given.
bool take_options(const Arguments& arguments, LegalEntity& payer) {
  bool is_given = false;
  for (const Field& field : fields) {
    if (!arguments.has(field.option)) continue;
    const std::string text = boost::replace_all_copy(arguments.get(field.option), "\r\n", "\n");
    payer.*field.text = trimmed(text);
    is_given = true;
  }
  if (!payer.country.empty()) payer.country = value_of("--country", parse_country(payer.country));
  return is_given;
}

std::string payer_table(const LegalEntity& payer) {
  Table table;
  for (const Field& field : fields) {
    std::string label = field.label;
    for (const std::string_view line : split_at(payer.*field.text, '\n'))
      table.add({std::exchange(label, ""), std::string{line}});
  }
  return table.text();
}

int billing(const Arguments& arguments) {
  auto client = connect(arguments);
  const ledger::Info info = must(client.info());
  const ledger::Party self = must(client.whoami());
  if (!supports(info.features, Feature::billing)) {
    throw Failure{Reason::not_offered, "this ledger is too old to keep billing details",
                  "have its admin upgrade it"};
  }
  if (self.role != ledger::Role::tenant || self.delegation) {
    throw Failure{Reason::forbidden, "billing details are a tenant's own", "use the tenant's key"};
  }
  // What the tenant has not signed itself is not signed anew.
  const auto before = open_billing_details(must(client.billing_details(self.name)).details,
                                           lineage_for(self, arguments), info.id, self.name);
  LegalEntity payer = before ? before->payer : LegalEntity{};
  if (take_options(arguments, payer)) {
    must(check_payer(payer));
    const std::string compact =
        sign_billing_details({info.id, self.name, info.now, payer}, caller_key(arguments));
    must(Retry::brief()([&] { return client.set_billing_details(compact); }));
  }
  if (arguments.has("--json")) {
    print_json(payer);
  } else if (payer.name.empty()) {
    print("You have given no billing details. Start with `spillway billing --name NAME`.\n");
  } else {
    print(payer_table(payer) +
          "\nSites put these on the invoices of each month that they close from now on.\n");
  }
  return 0;
}

}  // namespace

Command billing_command() {
  return {
      .name = "billing",
      .summary = "Show or change the name, address and tax id on your invoices",
      .parameters = with_connection(
          {{option, "--name", "Your legal name", "TEXT"},
           {option, "--address", "It may have several lines", "TEXT"},
           {option, "--country", "Two letters, such as DE; a site's tax may depend on it", "CODE"},
           {option, "--tax-id", "Such as a VAT number", "TEXT"},
           {option, "--order", "Your order or fund code", "TEXT"},
           json_flag()}),
      .example = "spillway billing --name 'Acme Research BV' --country NL --tax-id NL0000000B01",
      .run = billing,
      .details = "What you leave out stays as it is, and '' takes it away."};
}

}  // namespace spillway::cli

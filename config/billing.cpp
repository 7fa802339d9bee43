#include "config/billing.hpp"

#include "core/billing/iso_codes.hpp"

namespace spillway::settings {
namespace {

constexpr std::size_t listed_max = 10'000;

// An empty list would fit everyone, which its writer cannot have meant.
std::vector<std::string> some_of(const Value& value, std::string_view example) {
  std::vector<std::string> all = list_of(value, listed_max, example);
  if (all.empty()) value.refuse("is empty", "name at least one, or take the key out");
  return all;
}

void read_tax_rule(const Value& table, TaxRule& into) {
  const auto rate = [&](const Value& value) {
    into.tax.percent = value.take(parse_percent(value.text("19%")));
  };
  const auto tenants = [&](const Value& value) {
    into.tenants = some_of(value, "acme");
    for (const std::string& name : into.tenants) value.take(check_party_name(name));
  };
  const auto countries = [&](const Value& value) {
    for (const std::string& code : some_of(value, "DE"))
      into.countries.push_back(value.take(parse_country(code)));
  };
  read_keys(table, {{"rate", required, rate},
                    {"name", optional, prose(into.tax.name, limits::label_bytes)},
                    {"note", optional, prose(into.tax.note, limits::reason_bytes)},
                    {"tenants", optional, tenants},
                    {"countries", optional, countries},
                    {"has_tax_id", optional, flag(into.has_tax_id)}});
}

Reader tax_rules(std::vector<TaxRule>& into) {
  return [&into](const Value& value) {
    if (!value.node->is_array() || value.node->as_array()->size() > limits::tax_rules) {
      value.refuse(fmt::format("must be a list of at most {} rules", limits::tax_rules),
                   "start each with [[billing.tax]]");
    }
    for (const toml::node& node : *value.node->as_array()) {
      const Value each{&node, value.name, value.file};
      if (!into.empty() && into.back().tenants.empty() && into.back().countries.empty() &&
          !into.back().has_tax_id)
        each.refuse("comes after a rule that fits everyone", "put that one last");
      read_tax_rule(each, into.emplace_back());
    }
  };
}

}  // namespace

Keys legal_keys(LegalEntity& into) {
  return {
      {"legal_name", optional, prose(into.name, limits::label_bytes)},
      {"address", optional, prose(into.address, limits::reason_bytes)},
      {"country", optional,
       [&into](const Value& value) { into.country = value.take(parse_country(value.text("DE"))); }},
      {"tax_id", optional, prose(into.tax_id, limits::label_bytes)}};
}

Reader billing(Config& into) {
  return [&into](const Value& value) {
    read_keys(value, legal_keys(into.billing) +
                         Keys{{"pay_tax", optional, prose(into.pay_tax, limits::reason_bytes)},
                              {"tax", optional, tax_rules(into.tax_rules)}});
  };
}

}  // namespace spillway::settings

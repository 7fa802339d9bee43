#include "cli/finance/selection.hpp"

#include "core/base/text.hpp"

namespace spillway::cli {

Parameter excel_flag() {
  return {Parameter::Kind::flag, "--excel",
          "Start CSV with a byte-order mark, by which Excel knows UTF-8"};
}

std::vector<Parameter> with_selection(std::vector<Parameter> parameters) {
  constexpr auto option = Parameter::Kind::option;
  parameters.insert(
      parameters.end(),
      {{option, "--period", "Only what is billed in 2026-03, or in 2026-01..2026-03", "MONTHS"},
       {option, "--site", "Only this site's", "NAME"},
       {option, "--tenant", "Only this tenant's", "NAME"},
       {option, "--config", "Read the journal of the site that has these settings", "FILE"},
       market_option()});
  return with_connection(std::move(parameters));
}

std::vector<Parameter> with_filters(std::vector<Parameter> parameters) {
  constexpr auto option = Parameter::Kind::option;
  parameters.push_back({option, "--partition", "Only this partition's", "NAME"});
  parameters.push_back({option, "--project", "Only those with this tag; '' for none", "TEXT"});
  return with_selection(std::move(parameters));
}

// Here and below, an empty value is most often a shell variable that was not set: it is not all.
Periods periods_of(const Arguments& arguments) {
  if (arguments.has("--period") && arguments.get("--period").empty()) must(start_of_period(""));
  return must(parse_periods(arguments.get("--period")));
}

Parameter market_option() {
  return {Parameter::Kind::option, "--market",
          "With --config: ledger or chain, for a site that has both (ledger)", "NAME"};
}

Selection Selection::of(const Arguments& arguments) {
  if (arguments.has("--market") && !arguments.has("--config"))
    throw Failure{Reason::invalid, "--market chooses among the records in a site's journal",
                  "give --config with it"};
  for (const char* name : {"--site", "--tenant"}) {
    if (arguments.has(name)) must(check_party_name(arguments.get(name)));
  }

  const auto after = parse_integer(arguments.get("--after", "0"));
  if (!after || *after < 0)
    throw Failure{Reason::invalid, "--after takes a record's seq",
                  "give that of the last one that you have"};
  const auto given = [&](const char* name) {
    return arguments.has(name) ? std::optional{arguments.get(name)} : std::nullopt;
  };
  return {{arguments.get("--site"), arguments.get("--tenant"), arguments.get("--period")},
          periods_of(arguments),
          given("--partition"),
          given("--project"),
          *after};
}

bool Selection::holds(const std::string& site, const std::string& tenant,
                      const std::string& period) const {
  return (query.site.empty() || site == query.site) &&
         (query.tenant.empty() || tenant == query.tenant) && periods.holds(period);
}

bool Selection::holds(const UsageRecord& record) const {
  return holds(record.site, record.tenant, record.period) &&
         partition.value_or(record.partition) == record.partition &&
         project.value_or(record.project) == record.project;
}

}  // namespace spillway::cli

#include "cli/finance/source.hpp"

#include <fmt/format.h>

#include "cli/site/site.hpp"
#include "core/base/text.hpp"
#include "daemon/admin/command.hpp"
#include "daemon/admin/socket.hpp"

namespace spillway::cli {

namespace {

// A journal holds one site's records, so any other site's would seem to be missing.
std::string site_of(const Arguments& arguments) {
  if (!arguments.has("--config")) return arguments.get("--site");
  std::string own = must(load_config(config_path(arguments))).site.name;
  if (arguments.get("--site", own) == own) return own;
  throw Failure{Reason::invalid,
                fmt::format("--config reads the journal of {}, which holds nothing of {}", own,
                            arguments.get("--site")),
                "leave out --config to ask the ledger"};
}

}  // namespace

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

// Here and below, an empty value is most often a shell variable that was not set: it is not all.
Periods periods_of(const Arguments& arguments) {
  if (arguments.has("--period") && arguments.get("--period").empty()) must(start_of_period(""));
  return must(parse_periods(arguments.get("--period")));
}

Parameter market_option() {
  return {Parameter::Kind::option, "--market",
          "With --config: ledger or chain, for a site that has both (ledger)", "NAME"};
}

std::string market_of(const Arguments& arguments) {
  const Config config = must(load_config(config_path(arguments)));
  std::string market = lower_case(
      arguments.get("--market", config.ledger.url.empty() ? chain_market : ledger_market));
  // A chain's records stay in the journal when the site leaves it.
  if (market == chain_market || market == ledger_market) return market;
  throw Failure{Reason::invalid, fmt::format("{} is not a market", in_quotes(market)),
                "write ledger or chain"};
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
  return {{site_of(arguments), arguments.get("--tenant"), arguments.get("--period")},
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

Journal journal_of(const Arguments& arguments) {
  auto journal = Journal::open_to_read(Journal::path_in(state_dir(arguments)));
  if (!journal && journal.error().reason == Reason::not_found) {
    journal.error().cause.insert(0, "cannot read the site's journal, ");
    journal.error().fix = "run this with sudo, on the machine where spillwayd has run";
  }
  return must(std::move(journal));
}

void for_each_record(Journal& journal, const std::string& market, const Selection& selection,
                     const TakeRecord& take) {
  for (std::int64_t after = selection.after;;) {
    const auto page = must(journal.read([&]() -> Result<std::vector<std::string>> {
      return journal.records_after(market, after, selection.periods);
    }));
    if (page.empty()) return;
    for (const std::string& compact : page) {
      const UsageRecord record = must(peek_usage(compact));
      after = record.seq;
      if (selection.holds(record)) take(compact, record);
    }
  }
}

void for_each_record(ledger::Client& client, const Selection& selection, const TakeRecord& take) {
  ledger::UsageQuery query = selection.query;
  if (selection.after > 0 && query.site.empty()) {
    const auto self = must(client.whoami());
    if (self.role == ledger::Role::site) query.site = self.name;
    if (!self.reads.empty() && must(client.balance()).role == ledger::Role::site)
      query.site = self.reads;
    if (query.site.empty())
      throw Failure{Reason::invalid, "each site counts its own seq", "give --site with --after"};
  }
  const std::string start =
      selection.after > 0 ? fmt::format("{}.{}", query.site, selection.after) : "";
  for_each_item(
      [&](const std::string& after) { return client.usage(query, after.empty() ? start : after); },
      [&](const std::string& compact) {
        if (const UsageRecord record = must(peek_usage(compact)); selection.holds(record))
          take(compact, record);
      });
}

void for_each_record(const Arguments& arguments, const TakeRecord& take) {
  const Selection selection = Selection::of(arguments);
  if (arguments.has("--config")) {
    Journal journal = journal_of(arguments);
    return for_each_record(journal, market_of(arguments), selection, take);
  }
  auto client = connect(arguments);
  for_each_record(client, selection, take);
}

std::string signed_head(const Arguments& arguments, const Selection& selection) {
  if (!arguments.has("--config")) return must(connect(arguments).head(selection.query)).head;
  return must(ask_daemon(state_dir(arguments),
                         {Verb::sign_head, selection.query.tenant, "", market_of(arguments)}))
      .message;
}

}  // namespace spillway::cli

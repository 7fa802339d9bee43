#include "cli/site/program/journal_source.hpp"

#include <fmt/format.h>

#include "cli/site/program/config_file.hpp"
#include "core/base/text.hpp"
#include "daemon/admin/command.hpp"
#include "daemon/admin/socket.hpp"

namespace spillway::cli {

Journal journal_of(const Arguments& arguments) {
  auto journal = Journal::open_to_read(Journal::path_in(state_dir(arguments)));
  if (!journal && journal.error().reason == Reason::not_found) {
    journal.error().cause.insert(0, "cannot read the site's journal, ");
    journal.error().fix = "run this with sudo, on the machine where spillwayd has run";
  }
  return must(std::move(journal));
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

// A journal holds one site's records, so any other site's would seem to be missing.
Selection JournalSource::selection() const {
  Selection selection = Selection::of(arguments_);
  const std::string own = must(load_config(config_path(arguments_))).site.name;
  if (arguments_.get("--site", own) != own) {
    throw Failure{Reason::invalid,
                  fmt::format("--config reads the journal of {}, which holds nothing of {}", own,
                              arguments_.get("--site")),
                  "leave out --config to ask the ledger"};
  }
  selection.query.site = own;
  return selection;
}

void JournalSource::read_records(const Selection& selection, const TakeRecord& take) const {
  Journal journal = journal_of(arguments_);
  for_each_record(journal, market_of(arguments_), selection, take);
}

void JournalSource::read_statements(const Selection&, const TakeStatement& take) const {
  Journal journal = journal_of(arguments_);
  const std::string market = market_of(arguments_);
  for (std::int64_t after = 0;;) {
    const auto page = must(journal.read([&]() -> Result<std::vector<std::string>> {
      return journal.statements_after(market, after);
    }));
    if (page.empty()) return;
    after += std::ssize(page);
    for (const std::string& compact : page) take(compact);
  }
}

std::string JournalSource::signed_head(const Selection& selection) const {
  return must(ask_daemon(state_dir(arguments_),
                         {Verb::sign_head, selection.query.tenant, "", market_of(arguments_)}))
      .message;
}

}  // namespace spillway::cli

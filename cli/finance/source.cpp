#include "cli/finance/source.hpp"

#include <fmt/format.h>

#include "cli/framework/paging.hpp"

namespace spillway::cli {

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

void LedgerSource::read_records(const Selection& selection, const TakeRecord& take) const {
  auto client = connect(arguments_);
  for_each_record(client, selection, take);
}

void LedgerSource::read_statements(const Selection& selection, const TakeStatement& take) const {
  auto client = connect(arguments_);
  for_each_item([&](const std::string& after) { return client.statements(selection.query, after); },
                take);
}

std::string LedgerSource::signed_head(const Selection& selection) const {
  return must(connect(arguments_).head(selection.query)).head;
}

}  // namespace spillway::cli

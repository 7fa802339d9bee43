#include "cli/finance/source.hpp"

#include <fmt/format.h>

#include "cli/framework/paging.hpp"

namespace spillway::cli {

ledger::Party viewer_of(ledger::Client& client) {
  ledger::Party self = must(client.whoami());
  if (self.role == ledger::Role::site || self.role == ledger::Role::tenant) return self;
  if (self.reads.empty()) return {ledger::Role::admin};
  return {must(client.balance()).role, self.reads};
}

void for_each_record(ledger::Client& client, const Selection& selection, const TakeRecord& take) {
  ledger::UsageQuery query = selection.query;
  if (selection.after > 0 && query.site.empty()) {
    if (const auto viewer = viewer_of(client); viewer.role == ledger::Role::site)
      query.site = viewer.name;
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

void LedgerSource::read_payments(const Selection& selection, const TakePayment& take) const {
  const ledger::UsageQuery& query = selection.query;
  if (!query.site.empty() || selection.partition || selection.project || selection.after > 0)
    return;
  auto client = connect(arguments_);
  const ledger::Info info = must(client.info());
  if (!supports(info.features, Feature::billing))
    return say("this ledger is too old to list deposits");
  const auto viewer = viewer_of(client);
  if (viewer.role == ledger::Role::site) return;
  for_each_item(
      [&](const std::string& after) { return client.payments(query.tenant, query.periods, after); },
      [&](const Payment& payment) { take(payment, info.id); });
}

std::string LedgerSource::signed_head(const Selection& selection) const {
  return must(connect(arguments_).head(selection.query)).head;
}

}  // namespace spillway::cli

// spillway site close
#include <fmt/format.h>

#include <algorithm>

#include "cli/framework/output.hpp"
#include "cli/framework/retry.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/config_file.hpp"
#include "cli/site/program/journal_source.hpp"
#include "core/base/text.hpp"
#include "daemon/admin/socket.hpp"
#include "daemon/admin/statement_draft.hpp"
#include "daemon/process/settings.hpp"
#include "finance/statement_page.hpp"

namespace spillway::cli {
namespace {

// The site's own comes last, since it marks the close as finished.
std::vector<StatementOrder> add_up(Journal& journal, const std::string& market,
                                   const std::string& period) {
  std::map<std::string, Summary> by_tenant;
  Summary whole{.period = period};
  for_each_record(
      journal, market, {.periods = {period, period}},
      [&](const std::string& compact, const UsageRecord& record) {
        const std::string hash = sha256_hex(compact);
        by_tenant.try_emplace(record.tenant, period, record.tenant).first->second.add(record, hash);
        whole.add(record, hash);
      });
  std::vector<StatementOrder> orders;
  orders.reserve(by_tenant.size() + 1);
  for (auto& [tenant, summary] : by_tenant) orders.push_back({std::move(summary)});
  orders.push_back({std::move(whole)});
  return orders;
}

// An invoice never changes, so none is issued on a doubt about its payer.
class DetailsOnLedger {
 public:
  DetailsOnLedger(const Arguments& arguments, const std::string& market) {
    if (market != ledger_market || arguments.has("--offline")) return;
    const Config config = must(load_config(config_path(arguments)));
    client_.emplace(ledger::Endpoint{config.ledger.url, config.ledger.ca_file},
                    must(read_site_key(config)));
    const auto info = client_->info();
    if (!info) throw unread(info.error());
    if (!supports(info->features, Feature::billing)) client_.reset();
  }

  void add_to(StatementOrder& order) {
    if (!client_ || order.summary.tenant.empty()) return;
    auto found = Retry::brief()([&] { return client_->billing_details(order.summary.tenant); });
    if (found) {
      order.billing_details = std::move(found->details);
      order.handovers = std::move(found->handovers);
    } else if (found.error().reason != Reason::not_found) {
      throw unread(found.error());
    }
  }

 private:
  static Failure unread(const Error& error) {
    return {error.reason, "cannot read the tenants' billing details: " + error.cause,
            "try again, or give --offline to invoice with what the site's config has"};
  }

  std::optional<ledger::Client> client_;
};

class Outcome {
 public:
  explicit Outcome(bool is_draft) : is_draft_(is_draft) {}

  void add(const Statement& statement, const StatementOrder& order) {
    const Summary& summary = statement.summary;
    sums_.add({summary.tenant.empty() ? "Total" : summary.tenant, std::to_string(summary.records),
               to_string(summary.total)});
    for (const Invoice& invoice : statement.invoices) {
      invoices_.add({is_draft_ ? "(draft)" : invoice.number, std::string{kind_of(invoice)},
                     statement.payer.name, statement.payer.country, statement.payer.tax_id,
                     finance::cents_text(invoice.net_cents), finance::rate_text(invoice.tax),
                     finance::cents_text(invoice.tax_cents),
                     finance::cents_text(invoice.gross_cents)});
      if (!invoice.tax && invoice.corrects.empty()) untaxed_.push_back(summary.tenant);
    }
    if (!order.billing_details.empty() && statement.billing_details.empty()) {
      say(fmt::format("the billing details of {} are left out: the site does not know their key",
                      summary.tenant));
    }
  }

  [[nodiscard]] std::string text() const {
    std::string text = sums_.text() + (invoices_.empty() ? "" : "\n" + invoices_.text());
    if (!untaxed_.empty()) {
      text += fmt::format("\nNo [[billing.tax]] gives a rate for {}, and their invoices say so.\n",
                          fmt::join(untaxed_, ", "));
    }
    return text;
  }

 private:
  bool is_draft_;
  Table sums_{{"TENANT", ">RECORDS", ">TOTAL"}};
  Table invoices_{
      {"NUMBER", "KIND", "PAYER", "COUNTRY", "TAX ID", ">NET", ">RATE", ">TAX", ">GROSS"}};
  std::vector<std::string> untaxed_;
};

}  // namespace

int close_month(const Arguments& arguments) {
  const std::string period = arguments.get("MONTH");
  must(start_of_period(period));
  const std::string folder = state_dir(arguments);
  const std::string market = market_of(arguments);
  const bool is_draft = arguments.has("--dry-run");
  DetailsOnLedger details{arguments, market};
  if (!is_draft) must(ask_daemon(folder, {Verb::close_month, period, "", market}));

  Journal journal = journal_of(arguments);
  Outcome outcome{is_draft};
  for (StatementOrder& order : add_up(journal, market, period)) {
    const auto signed_one = [&] {
      return must(journal.read([&]() -> Result<std::optional<std::string>> {
        return journal.statement(market, period, order.summary.tenant);
      }));
    };
    if (!signed_one()) {
      details.add_to(order);
      const auto answer =
          must(ask_daemon(folder, {is_draft ? Verb::draft_statement : Verb::sign_statement, period,
                                   to_json(order), market}));
      if (is_draft) {
        outcome.add(must(from_json<Statement>(answer.message)), order);
        continue;
      }
    }
    outcome.add(must(peek_statement(signed_one().value())), order);
  }
  print(outcome.text() + "\n");
  print(is_draft ? "Nothing was closed or signed.\n"
                 : fmt::format("{} is closed. 'spillway invoices --period {}{} --save DIR' writes "
                               "its invoices and their statements.\n",
                               period, period,
                               market == chain_market ? " --config FILE --market chain" : ""));
  return 0;
}

}  // namespace spillway::cli

// spillway ledger export
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "adapters/files/files.hpp"
#include "cli/finance/source.hpp"
#include "cli/framework/connection.hpp"
#include "cli/framework/paging.hpp"
#include "cli/ledger/account_names.hpp"
#include "cli/ledger/commands.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "finance/csv.hpp"

namespace spillway::cli {
namespace {

using finance::text;

// Net of each other, since the turnover of escrow means nothing and has no bound.
struct Standing {
  Money opening;
  Money change;
};

finance::Cells cells_of(const ledger::Entry& entry, const std::string& currency) {
  const auto unless_zero = [](std::int64_t number) {
    return number == 0 ? "" : std::to_string(number);
  };
  return {{"id", std::to_string(entry.id)},
          {"at", to_rfc3339(entry.at)},
          {"period", text(entry.period)},
          {"purpose", text(entry.purpose)},
          {"debit", text(entry.from)},
          {"credit", text(entry.to)},
          {"amount", to_string(entry.amount)},
          {"currency", text(currency)},
          {"job", text(entry.job)},
          {"seq", unless_zero(entry.seq)},
          {"reference", text(entry.reference)},
          {"reverses", unless_zero(entry.reverses)},
          {"reason", text(entry.reason)}};
}

std::string trial_balance_of(const std::map<std::string, Standing>& accounts,
                             const std::string& currency) {
  const auto cells = [&](const std::string& account, const Standing& standing, Money debit,
                         Money credit) {
    return finance::Cells{{"account", text(account)},
                          {"opening", to_string(standing.opening)},
                          {"change", to_string(standing.change)},
                          {"closing_debit", to_string(debit)},
                          {"closing_credit", to_string(credit)},
                          {"currency", text(currency)}};
  };
  std::string rows = finance::header_of(cells({}, {}, {}, {}));
  Standing all;
  Money debits;
  Money credits;
  for (const auto& [account, standing] : accounts) {
    const Money closing = standing.opening + standing.change;
    rows += finance::row_of(
        cells(account, standing, std::max(-closing, Money{}), std::max(closing, Money{})));
    (closing < Money{} ? debits : credits) += std::max(closing, -closing);
    all = {all.opening + standing.opening, all.change + standing.change};
  }
  return rows + finance::row_of(cells("total", all, debits, credits));
}

finance::Movement movement_of(const ledger::Entry& entry) {
  std::string words = (entry.reverses == 0 ? "" : "reversed ") + entry.purpose;
  if (entry.purpose == "credit")
    words.replace(words.size() - entry.purpose.size(), entry.purpose.size(), "deposit");
  const auto holder = [](const std::string& account) {
    return account.substr(account.find('/') + 1);
  };
  for (const std::string& party : std::set{holder(entry.from), holder(entry.to)}) {
    if (!party.empty()) words += ", " + party;
  }
  if (!entry.job.empty()) words += ", job " + entry.job;
  if (entry.seq != 0) words += fmt::format(", record {}", entry.seq);
  if (!entry.reference.empty()) words += ", " + entry.reference;
  if (!entry.reason.empty()) words += ": " + entry.reason;
  return {entry.at, entry.period, words,    entry.from,
          entry.to, entry.amount, entry.id, !entry.reason.empty()};
}

// Half of the books would pass for all, and stand in the way of another try, so it goes unless
// kept.
class Output {
 public:
  Output(std::string path, const std::string& start) : path_(std::move(path)) {
    must(write_new_file(path_, start, 0644));
    file_.open(path_, std::ios::app | std::ios::binary);
  }
  Output(const Output&) = delete;
  ~Output() {
    std::error_code ignored;
    if (!is_kept_) std::filesystem::remove(path_, ignored);
  }

  void add(const std::string& text) { file_ << text; }
  void flush() {
    if (!file_.flush())
      throw Failure{Reason::unavailable, fmt::format("cannot write {}: {}", path_, errno_text())};
  }
  void keep() { is_kept_ = true; }

 private:
  std::string path_;
  std::ofstream file_;
  bool is_kept_ = false;
};

finance::AccountNames account_names_of(const Arguments& arguments) {
  if (!arguments.has("--accounts")) return {};
  const std::string path = arguments.get("--accounts");
  return must(parse_account_names(must(read_file(path, limits::mib)), path));
}

// Returns the number of entries.
std::int64_t write_books(const Arguments& arguments, ledger::Client& client,
                         const std::string& party, const std::string& currency) {
  const Periods periods = periods_of(arguments);
  finance::Journal journal{party, currency, account_names_of(arguments)};
  const std::string folder = arguments.get("DIR");
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  const std::string mark{arguments.has("--excel") ? finance::byte_order_mark : ""};
  Output entries{folder + "/entries.csv", mark + finance::header_of(cells_of({}, {}))};
  Output books{folder + "/books.journal", journal.header()};

  std::map<std::string, Standing> accounts;
  std::map<std::int64_t, std::string> references;  // A reversal may come months after its payment.
  std::int64_t count = 0;
  for_each_item([&](const std::string& after) { return client.entries(after); },
                [&](ledger::Entry entry) {
                  if (!entry.reference.empty()) references[entry.id] = entry.reference;
                  if (entry.reverses != 0) entry.reference = references[entry.reverses];
                  if (entry.period > periods.last) return;
                  const auto part =
                      periods.holds(entry.period) ? &Standing::change : &Standing::opening;
                  accounts[entry.from].*part -= entry.amount;
                  accounts[entry.to].*part += entry.amount;
                  if (part == &Standing::opening) return journal.carry_forward(movement_of(entry));
                  entries.add(finance::row_of(cells_of(entry, currency)));
                  books.add(journal.entry(movement_of(entry)));
                  ++count;
                });
  const auto add_tax = [&](const std::string& compact) {
    const auto statement = peek_statement(compact);
    if (!statement) return say("a statement's tax is left out: " + statement.error().cause);
    if (statement->invoices.empty() || statement->summary.period > periods.last) return;
    const std::string& site = statement->site;
    // Any site can sign a statement for any tenant.
    const bool has_billed =
        site == party || accounts.contains("earned/" + site) || accounts.contains("unpaid/" + site);
    if (!has_billed || statement->currency != currency) {
      if (std::ranges::any_of(statement->invoices, &Invoice::tax_cents))
        say(fmt::format("the tax of {} is left out, since the books have no such use",
                        statement->number));
    } else if (periods.holds(statement->summary.period)) {
      books.add(journal.tax(*statement));
    } else {
      journal.carry_forward(*statement);
    }
  };
  if (!party.empty())
    for_each_item([&](const std::string& after) { return client.statements({}, after); }, add_tax);
  books.add(journal.opening(periods.first));
  entries.flush();
  books.flush();
  must(write_new_file(folder + "/trial-balance.csv", trial_balance_of(accounts, currency), 0644));
  entries.keep();
  books.keep();
  return count;
}

int export_books(const Arguments& arguments) {
  periods_of(arguments);
  auto client = connect(arguments);
  const std::string party = viewer_of(client).name;
  const std::string currency = must(client.info()).currency;
  const bool is_balanced = !party.empty() || must(client.trial_balance()).balanced;
  const std::int64_t count = write_books(arguments, client, party, currency);
  print(printable(fmt::format(
            "Wrote {} entries{} in {}, their trial balance and their journal to {}.", count,
            party.empty() ? "" : " of " + party, currency, arguments.get("DIR"))) +
        "\n");
  if (is_balanced) return 0;
  throw Failure{Reason::internal, "the ledger's stored balances do not follow from its entries",
                "stop it, and compare its data with the last backup"};
}

}  // namespace

Command export_books_command() {
  using enum Parameter::Kind;
  return {
      .name = "export",
      .summary = "Write the books as entries.csv, trial-balance.csv and books.journal",
      .parameters = with_connection(
          {{word, "DIR", "Where to write; no file is overwritten"},
           {option, "--period", "Only 2026-03, or 2026-01..2026-03", "MONTHS"},
           {option, "--accounts", "A TOML file with the journal's account names", "FILE"},
           excel_flag()}),
      .example = "spillway ledger export books-march --period 2026-03",
      .run = export_books,
      .details = "The key of a site or a tenant, or of its finance, gives that party's own books."};
}

}  // namespace spillway::cli

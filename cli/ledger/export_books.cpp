// spillway ledger export
#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "adapters/files/files.hpp"
#include "cli/finance/selection.hpp"
#include "cli/framework/connection.hpp"
#include "cli/framework/paging.hpp"
#include "cli/ledger/commands.hpp"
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

// Fills the entries' file and writes the trial balance. Returns the number of entries.
std::int64_t write_books(ledger::Client& client, const Periods& periods,
                         const std::string& currency, const std::string& folder) {
  std::ofstream file{folder + "/entries.csv", std::ios::app | std::ios::binary};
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
                  if (part == &Standing::opening) return;
                  file << finance::row_of(cells_of(entry, currency));
                  ++count;
                });
  if (!file.flush())
    throw Failure{Reason::unavailable,
                  fmt::format("cannot write {}/entries.csv: {}", folder, errno_text())};
  must(write_new_file(folder + "/trial-balance.csv", trial_balance_of(accounts, currency), 0644));
  return count;
}

int export_books(const Arguments& arguments) {
  const Periods periods = periods_of(arguments);
  auto client = connect(arguments);
  const ledger::TrialBalance trial = must(client.trial_balance());
  const std::string folder = arguments.get("DIR");
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  const std::string mark{arguments.has("--excel") ? finance::byte_order_mark : ""};
  must(write_new_file(folder + "/entries.csv", mark + finance::header_of(cells_of({}, {})), 0644));
  std::int64_t count = 0;
  try {
    count = write_books(client, periods, trial.currency, folder);
  } catch (const Failure&) {
    // Half of the books would pass for all, and stand in the way of another try.
    std::filesystem::remove(folder + "/entries.csv", ignored);
    throw;
  }
  print(printable(fmt::format("Wrote {} entries in {} and their trial balance to {}.", count,
                              trial.currency, folder)) +
        "\n");
  if (trial.balanced) return 0;
  throw Failure{Reason::internal, "the ledger's stored balances do not follow from its entries",
                "stop it, and compare its data with the last backup"};
}

}  // namespace

Command export_books_command() {
  using enum Parameter::Kind;
  return {.name = "export",
          .summary = "Write the books as entries.csv and trial-balance.csv",
          .parameters =
              with_connection({{word, "DIR", "Where to write; no file is overwritten"},
                               {option, "--period", "Only 2026-03, or 2026-01..2026-03", "MONTHS"},
                               excel_flag()}),
          .example = "spillway ledger export books-march --period 2026-03",
          .run = export_books};
}

}  // namespace spillway::cli

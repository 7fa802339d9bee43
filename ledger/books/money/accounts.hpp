// Accounts and the transfers between them. All deposits together stay within `money_max`, and so
// does every balance that holds money.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

// Money enters from `deposits`. A site's `unpaid` is no money: it stands against what tenants are
// `owing`, and against the site's own `unmatched` where no job is known. What a site credits beyond
// its earnings is `owed` to the tenant. `fees` is the market's own.
enum class Kind { deposits, available, held, earned, unpaid, owing, unmatched, owed, fees };
constexpr auto names_of(Kind) {
  return words("deposits", "available", "held", "earned", "unpaid", "owing", "unmatched", "owed",
               "fees");
}

enum class Purpose {
  credit,
  refund,
  payout,
  hold,
  release,
  charge,
  rebate,
  shortfall,
  shortfall_withdrawn,
  debt_covered,
  fee,
  fee_returned,
  transfer
};
constexpr auto names_of(Purpose) {
  return words("credit", "refund", "payout", "hold", "release", "charge", "rebate", "shortfall",
               "shortfall_withdrawn", "debt_covered", "fee", "fee_returned", "transfer");
}

struct Transfer {
  Purpose purpose;
  std::string source;
  std::string destination;
  Money amount;  // Zero books nothing.
  std::optional<std::int64_t> job;
  std::optional<std::int64_t> seq;
  std::optional<std::string> reference;
  std::string period;  // Empty for the present one.
  std::optional<std::int64_t> reverses;
  std::optional<std::string> reason;
};

std::string account(Kind kind, std::string_view owner);
void open_account(BooksState& books, Kind kind, std::string_view owner);
Money balance_of(BooksState& books, const std::string& account);
void book(BooksState& books, const Transfer& transfer);
// A site, a tenant, or the market itself, which has the role of its admin.
Result<Party> holder_named(BooksState& books, const std::string& name);
std::string free_account_of(const Party& holder);
std::string holder_of_account(const std::string& account);
Balance balance_sheet(BooksState& books, Role role, const std::string& name);

}  // namespace spillway::ledger

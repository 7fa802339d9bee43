// The books as an accountant reads them: by month and line by line.
#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/money/accounts.hpp"
#include "ledger/books/pages.hpp"
#include "ledger/books/parties/parties.hpp"

namespace spillway::ledger {
namespace {

// `gain` is what one of the party's accounts gained under the heading.
void add(MonthlyAccount& month, Role role, Purpose heading, Money gain) {
  const Money spent = role == Role::tenant ? -gain : gain;
  if (heading == Purpose::shortfall) {
    month.unpaid += spent;
    return;
  }
  if (heading == Purpose::credit) month.deposits += gain;
  if (heading == Purpose::charge) month.charges += spent;
  if (heading == Purpose::rebate) month.credits -= spent;
  if (heading == Purpose::refund || heading == Purpose::payout) month.payouts -= gain;
  if (heading == Purpose::fee) (role == Role::site ? month.fees -= gain : month.charges += gain);
  if (heading == Purpose::transfer) month.transfers += gain;
  month.closing += gain;
}

std::vector<MonthlyAccount> months_of(BooksState& books, const Party& party) {
  const std::string held = account(Kind::held, party.name);
  const std::string owed = account(Kind::owed, party.name);
  auto rows = books.store.query(
      "SELECT period, heading, account, amount FROM turnover WHERE account IN ($1, $2, $3, $4)"
      " ORDER BY period, account, heading",
      free_account_of(party), held, owed,
      account(party.role == Role::site ? Kind::unpaid : Kind::owing, party.name));
  std::vector<MonthlyAccount> months;
  const auto reach = [&](const std::string& period) {
    if (months.empty()) months.push_back({party.name, period, books.settings.currency});
    while (months.back().period < period) {
      const MonthlyAccount last = months.back();
      months.push_back({party.name,
                        period_after(last.period),
                        last.currency,
                        last.closing,
                        {},
                        {},
                        {},
                        {},
                        last.held,
                        last.closing,
                        last.owed});
    }
  };
  while (rows.next()) {
    reach(rows.text(0));
    add(months.back(), party.role, from_name<Purpose>(rows.text(1)).value(), {rows.integer(3)});
    if (rows.text(2) == held) months.back().held += {rows.integer(3)};
    if (rows.text(2) == owed) months.back().owed += {rows.integer(3)};
    if (party.role == Role::site) months.back().owed = std::max(-months.back().closing, Money{});
  }
  reach(period_at(books.clock.now()));
  return months;
}

// Whose account the viewer means.
Result<Party> holder_seen(BooksState& books, const Party& viewer, const std::string& name) {
  if (viewer.role == Role::admin) return holder_named(books, name);
  if (name.empty() || name == viewer.name) return holder_named(books, viewer.name);
  return fail(Reason::forbidden,
              fmt::format("this key reads only the account of '{}'", viewer.name));
}

// Without an account of its own, the viewer sees a transfer as its payer does.
Payment payment_in(const Rows& row, const std::string& own, const std::string& currency) {
  const auto purpose = from_name<Purpose>(row.text(2)).value();
  const bool pays = own.empty() ? row.text(3) != account(Kind::deposits, "") : row.text(3) == own;
  const auto kind = purpose == Purpose::credit ? PaymentKind::deposit
                                               : from_name<PaymentKind>(row.text(2)).value();
  return {.id = row.integer(0),
          .at = from_unix(row.integer(1)),
          .party = holder_of_account(row.text(pays ? 3 : 4)),
          .kind = kind,
          .is_reversal = !row.is_null(6),
          .gain = {pays ? -row.integer(5) : row.integer(5)},
          .currency = currency,
          .reference = row.text(7),
          .other = kind == PaymentKind::transfer ? holder_of_account(row.text(pays ? 4 : 3)) : "",
          .reason = row.text(8)};
}

}  // namespace

Result<std::vector<MonthlyAccount>> Books::monthly_accounts(const Party& viewer,
                                                            const std::string& name) {
  if (viewer.role == Role::admin && name.empty())
    return fail(Reason::invalid, "this key reads every account", "name a site or a tenant");
  return state_->store.read([&]() -> Result<std::vector<MonthlyAccount>> {
    const auto party = holder_seen(*state_, viewer, name);
    if (!party) return fail(party.error());
    return months_of(*state_, *party);
  });
}

Result<Page<Payment>> Books::payments(const Party& viewer, const std::string& name,
                                      const std::string& periods, const std::string& after) {
  const auto last = number_in_cursor(after, 0);
  if (!last) return fail(last.error());
  const auto months = parse_periods(periods);
  if (!months) return fail(months.error());
  BooksState& books = *state_;
  return books.store.read([&]() -> Result<Page<Payment>> {
    std::string own;
    if (viewer.role != Role::admin || !name.empty()) {
      const auto party = holder_seen(books, viewer, name);
      if (!party) return fail(party.error());
      own = free_account_of(*party);
    }
    auto rows = books.store.query(
        "SELECT id, at, purpose, source, destination, amount, reverses, coalesce(reference,"
        " (SELECT reference FROM transfers AS first WHERE first.id = transfers.reverses)), reason"
        " FROM transfers WHERE job IS NULL AND seq IS NULL AND id + 0 > $1"
        " AND $2 IN ('', source, destination) AND period BETWEEN $3 AND $4 ORDER BY id LIMIT $5",
        *last, own, months->first, months->last, limits::page_items + 1);
    return page_from<Payment>(rows, limits::page_items,
                              [&] { return payment_in(rows, own, books.settings.currency); });
  });
}

Result<Page<Entry>> Books::entries(const Party& viewer, const std::string& after) {
  const auto last = number_in_cursor(after, 0);
  if (!last) return fail(last.error());
  return state_->store.read([&]() -> Result<Page<Entry>> {
    auto rows = state_->store.query(
        "SELECT id, at, period, purpose, source, destination, amount, job, seq, reference,"
        " reverses, reason FROM transfers WHERE id > $1 ORDER BY id LIMIT $2",
        *last, limits::page_items + 1);
    auto page = page_from<Entry>(rows, limits::page_items, [&] {
      return Entry{rows.integer(0),   from_unix(rows.integer(1)),
                   rows.text(2),      rows.text(3),
                   rows.text(4),      rows.text(5),
                   {rows.integer(6)}, rows.text(7),
                   rows.integer(8),   rows.text(9),
                   rows.integer(10),  rows.text(11)};
    });
    std::erase_if(page.items, [&](const Entry& entry) {
      return viewer.role != Role::admin && holder_of_account(entry.from) != viewer.name &&
             holder_of_account(entry.to) != viewer.name;
    });
    return page;
  });
}

}  // namespace spillway::ledger

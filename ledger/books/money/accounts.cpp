#include "ledger/books/money/accounts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/pages.hpp"
#include "ledger/books/parties/parties.hpp"

namespace spillway::ledger {
namespace {

// Turnover, unlike a balance, can pass 64 bits.
using Sum = __int128;

// A month's turnover stops here, so that adding any amount to it stays within 64 bits.
constexpr std::int64_t turnover_max = 4 * money_max.micros;

constexpr std::int64_t transfers_per_part = 200;  // They take about as long as any other call.

void add_to_account(BooksState& books, const std::string& account, const std::string& period,
                    Purpose heading, Money gain) {
  books.store.run("UPDATE accounts SET balance = balance + $1 WHERE name = $2", gain.micros,
                  account);
  books.store.run(
      "INSERT INTO turnover (account, period, heading, amount) VALUES ($1, $2, $3, $4)"
      " ON CONFLICT (account, period, heading)"
      " DO UPDATE SET amount = CASE WHEN turnover.amount + $4 > $5 THEN $5"
      " WHEN turnover.amount + $4 < -$5 THEN -$5 ELSE turnover.amount + $4 END",
      account, period, name_of(heading), gain.micros, turnover_max);
}

// Returns whether these were the last. Transfers never change, so the parts need no one
// transaction.
bool add_some(Store& store, Postings& postings) {
  std::int64_t added = 0;
  for (auto rows = store.query("SELECT id, source, destination, amount FROM transfers WHERE "
                               "id > $1 ORDER BY id LIMIT $2",
                               postings.through, transfers_per_part);
       rows.next(); ++added) {
    postings.through = rows.integer(0);
    postings.by_account[rows.text(1)] -= rows.integer(3);
    postings.by_account[rows.text(2)] += rows.integer(3);
  }
  return added < transfers_per_part;
}

TrialBalance add_up(Store& store, std::map<std::string, Sum> posted) {
  std::map<std::string, Sum> held_by_jobs;
  for (auto rows = store.query("SELECT tenant, held FROM jobs WHERE closed_at IS NULL");
       rows.next();) {
    held_by_jobs[account(Kind::held, rows.text(0))] += rows.integer(1);
  }

  std::map<Kind, Sum> by_kind;
  Sum all = 0;
  bool agree = true;
  for (auto rows = store.query("SELECT name, balance FROM accounts"); rows.next();) {
    const std::string name = rows.text(0);
    const Kind kind = from_name<Kind>(name.substr(0, name.find('/'))).value();
    const Sum balance = rows.integer(1);
    by_kind[kind] += balance;
    all += balance;
    agree &= balance == posted[name] && (kind != Kind::held || balance == held_by_jobs[name]);
  }
  const auto total = [&](Kind kind) {
    return Money{static_cast<std::int64_t>(std::min<Sum>(by_kind[kind], money_max.micros))};
  };
  return {.currency = first_column(store.query("SELECT currency FROM ledger")).at(0),
          .deposits = -total(Kind::deposits),
          .tenants_available = total(Kind::available),
          .tenants_held = total(Kind::held),
          .tenants_owed = total(Kind::owed),
          .sites_earned = total(Kind::earned),
          .fees = total(Kind::fees),
          .unpaid = total(Kind::unpaid),
          .balanced = agree && all == 0};
}

}  // namespace

std::string account(Kind kind, std::string_view owner) {
  return fmt::format("{}/{}", name_of(kind), owner);
}

void open_account(BooksState& books, Kind kind, std::string_view owner) {
  books.store.run("INSERT INTO accounts (name) VALUES ($1)", account(kind, owner));
}

Money balance_of(BooksState& books, const std::string& account) {
  return {books.store.integer("SELECT balance FROM accounts WHERE name = $1", account).value()};
}

void book(BooksState& books, const Transfer& transfer) {
  if (transfer.amount == Money{}) return;
  const Timestamp now = books.clock.now();
  const std::string period = transfer.period.empty() ? period_at(now) : transfer.period;
  Purpose heading = transfer.purpose == Purpose::release ? Purpose::hold : transfer.purpose;
  if (heading == Purpose::shortfall_withdrawn) heading = Purpose::shortfall;
  if (heading == Purpose::fee_returned) heading = Purpose::fee;
  books.store.run(
      "INSERT INTO transfers (at, period, heading, purpose, source, destination, amount, job,"
      " seq, reference, reverses, reason)"
      " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
      to_unix(now), period, name_of(heading), name_of(transfer.purpose), transfer.source,
      transfer.destination, transfer.amount.micros, transfer.job, transfer.seq, transfer.reference,
      transfer.reverses, transfer.reason);
  add_to_account(books, transfer.source, period, heading, -transfer.amount);
  add_to_account(books, transfer.destination, period, heading, transfer.amount);
}

Result<Party> holder_named(BooksState& books, const std::string& name) {
  return name == market_name ? Party{Role::admin, name} : party_named(books, name);
}

std::string free_account_of(const Party& holder) {
  if (holder.role == Role::admin) return account(Kind::fees, "");
  return account(holder.role == Role::site ? Kind::earned : Kind::available, holder.name);
}

std::string holder_of_account(const std::string& account) {
  return account.ends_with('/') ? std::string{market_name} : account.substr(account.find('/') + 1);
}

Balance balance_sheet(BooksState& books, Role role, const std::string& name) {
  if (role == Role::admin)
    return {name, role, books.settings.currency, balance_of(books, account(Kind::fees, ""))};
  const auto of = [&](Kind kind) { return balance_of(books, account(kind, name)); };
  const bool is_site = role == Role::site;
  return {.name = name,
          .role = role,
          .currency = books.settings.currency,
          .available = is_site ? std::max(of(Kind::earned), Money{}) : of(Kind::available),
          .held = is_site ? Money{} : of(Kind::held),
          .unpaid = is_site ? of(Kind::unpaid) : -of(Kind::owing),
          .owed = is_site ? std::max(-of(Kind::earned), Money{}) : of(Kind::owed)};
}

Result<Balance> Books::balance(const std::string& name) {
  return state_->store.read([&]() -> Result<Balance> {
    const auto party = party_named(*state_, name);
    if (!party) return fail(party.error());
    return balance_sheet(*state_, party->role, name);
  });
}

Result<Page<Balance>> Books::balances(const std::string& after) {
  return state_->store.read([&]() -> Result<Page<Balance>> {
    auto rows = state_->store.query(
        "SELECT name, role FROM parties WHERE name > $1 AND role <> 'finance'"
        " ORDER BY name LIMIT $2",
        after, limits::page_items + 1);
    return page_from<Balance>(rows, limits::page_items, [&] {
      return balance_sheet(*state_, from_name<Role>(rows.text(1)).value(), rows.text(0));
    });
  });
}

Result<std::optional<TrialBalance>> Books::continue_trial_balance(Postings& postings) {
  return state_->store.read([&]() -> Result<std::optional<TrialBalance>> {
    if (!add_some(state_->store, postings)) return std::nullopt;
    return add_up(state_->store, postings.by_account);
  });
}

Result<TrialBalance> Books::trial_balance() { return trial_balance_in(state_->store); }

Result<TrialBalance> trial_balance_in(Store& store) {
  return store.read([&]() -> Result<TrialBalance> {
    Postings postings;
    while (!add_some(store, postings)) {
    }
    return add_up(store, postings.by_account);
  });
}

}  // namespace spillway::ledger

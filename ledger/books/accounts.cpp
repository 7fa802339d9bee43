// Accounts and the transfers between them. All deposits together stay within `money_max`, and so
// does every balance that holds money.
#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

// Turnover, unlike a balance, can pass 64 bits.
using Sum = __int128;

TrialBalance add_up(Store& store) {
  sqlite::Database& database = store.database;
  std::map<std::string, Sum> posted;
  for (auto rows = database.query("SELECT source, destination, amount FROM transfers");
       rows.next();) {
    posted[rows.text(0)] -= rows.integer(2);
    posted[rows.text(1)] += rows.integer(2);
  }
  std::map<std::string, Sum> held_by_jobs;
  for (auto rows = database.query("SELECT tenant, held FROM jobs WHERE closed_at IS NULL");
       rows.next();) {
    held_by_jobs[account(Kind::held, rows.text(0))] += rows.integer(1);
  }

  std::map<Kind, Sum> by_kind;
  Sum all = 0;
  bool agree = true;
  for (auto rows = database.query("SELECT name, balance FROM accounts"); rows.next();) {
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
  return {.currency = store.settings.currency,
          .deposits = -total(Kind::deposits),
          .tenants_available = total(Kind::available),
          .tenants_held = total(Kind::held),
          .tenants_owed = total(Kind::owed),
          .sites_earned = total(Kind::earned),
          .unpaid = total(Kind::unpaid),
          .balanced = agree && all == 0};
}

}  // namespace

std::string account(Kind kind, std::string_view owner) {
  return fmt::format("{}/{}", name_of(kind), owner);
}

void open_account(Store& store, Kind kind, std::string_view owner) {
  store.database.run("INSERT INTO accounts (name) VALUES (?)", account(kind, owner));
}

Money balance_of(Store& store, const std::string& account) {
  return {store.database.integer("SELECT balance FROM accounts WHERE name = ?", account).value()};
}

void book(Store& store, const Transfer& transfer) {
  if (transfer.amount == Money{}) return;
  const Timestamp now = store.clock.now();
  Purpose heading = transfer.purpose == Purpose::release ? Purpose::hold : transfer.purpose;
  if (heading == Purpose::shortfall_withdrawn) heading = Purpose::shortfall;
  store.database.run(
      "INSERT INTO transfers (at, period, heading, purpose, source, destination, amount, job, seq,"
      " reference, reverses) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      to_unix(now), transfer.period.empty() ? period_at(now) : transfer.period, name_of(heading),
      name_of(transfer.purpose), transfer.source, transfer.destination, transfer.amount.micros,
      transfer.job, transfer.seq, transfer.reference, transfer.reverses);
}

Balance balance_sheet(Store& store, Role role, const std::string& name) {
  const auto of = [&](Kind kind) { return balance_of(store, account(kind, name)); };
  const bool is_site = role == Role::site;
  return {.name = name,
          .role = role,
          .currency = store.settings.currency,
          .available = is_site ? std::max(of(Kind::earned), Money{}) : of(Kind::available),
          .held = is_site ? Money{} : of(Kind::held),
          .unpaid = is_site ? of(Kind::unpaid) : -of(Kind::owing),
          .owed = is_site ? std::max(-of(Kind::earned), Money{}) : of(Kind::owed)};
}

Result<Balance> Books::balance(const std::string& name) {
  return store_->database.read([&]() -> Result<Balance> {
    const auto party = party_named(*store_, name);
    if (!party) return fail(party.error());
    return balance_sheet(*store_, party->role, name);
  });
}

Result<Page<Balance>> Books::balances(const std::string& after) {
  return store_->database.read([&]() -> Result<Page<Balance>> {
    auto rows = store_->database.query(
        "SELECT name, role FROM parties WHERE name > ? AND role <> 'finance' ORDER BY name", after);
    return page_from<Balance>(rows, limits::page_items, [&] {
      return balance_sheet(*store_, from_name<Role>(rows.text(1)).value(), rows.text(0));
    });
  });
}

Result<TrialBalance> Books::trial_balance() {
  return store_->database.read([&]() -> Result<TrialBalance> { return add_up(*store_); });
}

}  // namespace spillway::ledger

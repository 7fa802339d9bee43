// Accounts and the transfers between them. All deposits together stay within `money_max`, and so
// does every balance that holds money.
#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

// Turnover, unlike a balance, can pass 64 bits.
using Sum = __int128;

Balance balance_sheet(Store& store, Role role, const std::string& name) {
  const auto of = [&](Kind kind) { return balance_of(store, account(kind, name)); };
  const bool is_site = role == Role::site;
  return {.name = name,
          .role = role,
          .currency = store.settings.currency,
          .available = of(is_site ? Kind::earned : Kind::available),
          .held = is_site ? Money{} : of(Kind::held),
          .unpaid = is_site ? of(Kind::unpaid) : -of(Kind::owing)};
}

Result<void> check_credit(const Credit& credit) {
  if (credit.amount <= Money{}) {
    return fail(Reason::invalid, fmt::format("a credit cannot be {}", to_string(credit.amount)),
                "give an amount above zero");
  }
  const std::string& reference = credit.reference;
  if (reference.empty() || reference.size() > limits::label_bytes ||
      printable(reference) != reference) {
    return fail(Reason::invalid, fmt::format("{} cannot be a reference", in_quotes(reference)),
                fmt::format("use 1 to {} printable characters", limits::label_bytes));
  }
  return {};
}

Result<void> deposit_once(Store& store, const Credit& credit) {
  const std::string source = account(Kind::deposits, "");
  const std::string destination = account(Kind::available, credit.tenant);
  if (auto earlier = store.database.query(
          "SELECT destination, amount FROM transfers WHERE reference = ?", credit.reference);
      earlier.next()) {
    const std::string receiver = earlier.text(0);
    const Money amount{earlier.integer(1)};
    if (receiver == destination && amount == credit.amount) return {};
    return fail(
        Reason::conflict,
        fmt::format("the reference {} already credited {} to '{}'", in_quotes(credit.reference),
                    to_string(amount), receiver.substr(receiver.find('/') + 1)),
        "give each payment its own reference");
  }
  if (const Money room = money_max + balance_of(store, source); credit.amount > room) {
    return fail(Reason::too_large,
                fmt::format("a ledger holds at most {} in all", to_string(money_max)),
                fmt::format("credit at most {}", to_string(room)));
  }
  book(store, {Purpose::credit, source, destination, credit.amount, {}, {}, credit.reference});
  return {};
}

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
  store.database.run(
      "INSERT INTO transfers (at, purpose, source, destination, amount, job, seq, reference)"
      " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      to_unix(store.clock.now()), name_of(transfer.purpose), transfer.source, transfer.destination,
      transfer.amount.micros, transfer.job, transfer.seq, transfer.reference);
}

Result<Balance> Books::credit(const Credit& credit) {
  if (auto checked = check_credit(credit); !checked) return fail(checked.error());
  return store_->database.write([&]() -> Result<Balance> {
    const auto tenant = party_named(*store_, Role::tenant, credit.tenant);
    if (!tenant) return fail(tenant.error());
    if (auto done = deposit_once(*store_, credit); !done) return fail(done.error());
    return balance_sheet(*store_, Role::tenant, credit.tenant);
  });
}

Result<Balance> Books::balance(const std::string& name) {
  return store_->database.read([&]() -> Result<Balance> {
    auto party = store_->database.query("SELECT role FROM parties WHERE name = ?", name);
    if (!party.next()) {
      return fail(Reason::not_found, fmt::format("no party is named {}", in_quotes(name)));
    }
    return balance_sheet(*store_, from_name<Role>(party.text(0)).value(), name);
  });
}

Result<Page<Balance>> Books::balances(const std::string& after) {
  return store_->database.read([&]() -> Result<Page<Balance>> {
    auto rows = store_->database.query(
        "SELECT name, role FROM parties WHERE name > ? ORDER BY name", after);
    return page_from<Balance>(rows, limits::page_items, [&] {
      return balance_sheet(*store_, from_name<Role>(rows.text(1)).value(), rows.text(0));
    });
  });
}

Result<TrialBalance> Books::trial_balance() {
  return store_->database.read([&]() -> Result<TrialBalance> { return add_up(*store_); });
}

}  // namespace spillway::ledger

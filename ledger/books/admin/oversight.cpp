#include "ledger/books/admin/oversight.hpp"

#include <fmt/core.h>

#include "ledger/books/admin/audit.hpp"
#include "ledger/books/money/accounts.hpp"
#include "ledger/books/pages.hpp"
#include "ledger/books/parties/parties.hpp"
#include "ledger/books/sites/sites.hpp"

namespace spillway::ledger {
namespace {

constexpr Seconds contact_save_period{60};

Standing standing_of(BooksState& books, const Rows& row) {
  const std::string name = row.text(0);
  const Role role = from_name<Role>(row.text(1)).value();
  Standing standing{
      {role, name, PublicKey::from_text(row.text(2)).value(), row.text(3), {}, row.text(4)},
      row.integer(5) != 0};
  if (!row.is_null(6)) standing.last_contact = from_unix(row.integer(6));
  if (books.unsaved_contacts.contains(name))
    standing.last_contact = books.unsaved_contacts.at(name);
  if (role == Role::finance) return standing;
  standing.balance = balance_sheet(books, role, name);
  constexpr Sql of_site = "SELECT count(*) FROM jobs WHERE site = $1 AND closed_at IS NULL";
  constexpr Sql of_tenant = "SELECT count(*) FROM jobs WHERE tenant = $1 AND closed_at IS NULL";
  standing.open_jobs = books.store.integer(role == Role::site ? of_site : of_tenant, name).value();
  return standing;
}

Result<Party> set_suspension(BooksState& books, const std::string& name,
                             const std::string& reason) {
  return books.store.write([&]() -> Result<Party> {
    auto party = party_named(books, name);
    if (!party || std::exchange(party->suspension, reason) == reason) return party;
    books.store.run("UPDATE parties SET suspension = $1 WHERE name = $2", reason, name);
    note_act(books, reason.empty() ? "resume" : "suspend", name, reason);
    return party;
  });
}

// Many sites' unpaid usage can pass 64 bits.
double total_of(BooksState& books, Kind kind) {
  double total = 0;
  for (auto rows = books.store.query("SELECT balance FROM accounts WHERE name >= $1 AND name < $2",
                                     account(kind, ""), account(kind, "~"));
       rows.next();)
    total += static_cast<double>(rows.integer(0)) / 1e6;
  return total;
}

}  // namespace

void Books::note_contact(const std::string& party) {
  state_->unsaved_contacts[party] = state_->clock.now();
}

void save_contacts(BooksState& books) {
  if (books.clock.ticks() - books.contacts_saved_at < contact_save_period) return;
  books.contacts_saved_at = books.clock.ticks();
  for (const auto& [party, at] : std::exchange(books.unsaved_contacts, {}))
    books.store.run("UPDATE parties SET last_contact = $1 WHERE name = $2", to_unix(at), party);
}

Result<void> check_not_suspended(const Party& party) {
  if (party.suspension.empty()) return {};
  const bool is_site = party.role == Role::site;
  return fail(is_site ? Reason::not_offered : Reason::forbidden,
              fmt::format("the market's admin has suspended {} '{}': {}", name_of(party.role),
                          party.name, party.suspension),
              is_site ? "choose another site" : "ask the admin; your open jobs go on");
}

Result<Party> Books::suspend(const std::string& name, const std::string& reason) {
  const auto why = reason_in(reason);
  return why ? set_suspension(*state_, name, *why) : fail(why.error());
}

Result<Party> Books::resume(const std::string& name) { return set_suspension(*state_, name, ""); }

Result<Page<Standing>> Books::parties(const std::string& after) {
  return state_->store.read([&]() -> Result<Page<Standing>> {
    auto rows = state_->store.query(
        "SELECT name, role, key, reads, suspension, revoked, last_contact FROM parties"
        " WHERE name > $1 ORDER BY name LIMIT $2",
        after, limits::page_items + 1);
    return page_from<Standing>(rows, limits::page_items,
                               [&] { return standing_of(*state_, rows); });
  });
}

Result<Figures> Books::figures() {
  BooksState& books = *state_;
  return books.store.read([&]() -> Result<Figures> {
    const auto count = [&](Sql sql) { return books.store.integer(sql).value(); };
    Figures figures{.sites = std::ssize(books.sites),
                    .open_jobs = count("SELECT count(*) FROM jobs WHERE closed_at IS NULL"),
                    .waiting_mail = count("SELECT count(*) FROM mail"),
                    .set_aside = count("SELECT count(*) FROM set_aside"),
                    .escrow = total_of(books, Kind::held),
                    .unpaid = total_of(books, Kind::unpaid),
                    .fees = total_of(books, Kind::fees)};
    for (const auto& [name, site] : books.sites)
      figures.sites_online += site.has_followed && trouble_at(books, name).empty() ? 1 : 0;
    return figures;
  });
}

}  // namespace spillway::ledger

#include "ledger/books/parties/parties.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "ledger/books/admin/audit.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/money/accounts.hpp"
#include "ledger/books/parties/keys.hpp"
#include "ledger/books/parties/members.hpp"

namespace spillway::ledger {
namespace {

std::optional<Party> party_in(Rows rows) {
  if (!rows.next()) return std::nullopt;
  return Party{.role = from_name<Role>(rows.text(0)).value(),
               .name = rows.text(1),
               .key = PublicKey::from_text(rows.text(2)).value(),
               .reads = rows.text(3),
               .suspension = rows.text(4)};
}

std::optional<Party> find_by_name(BooksState& books, const std::string& name) {
  return party_in(books.store.query(
      "SELECT role, name, key, reads, suspension FROM parties WHERE name = $1", name));
}

std::optional<Party> find_by_key(BooksState& books, const PublicKey& key) {
  if (key == books.settings.admin_key) return Party{Role::admin, "admin", key};
  return party_in(books.store.query(
      "SELECT role, name, key, reads, suspension FROM parties WHERE key = $1 AND revoked = 0",
      key.text()));
}

void note_addition(BooksState& books, const Party& party) {
  note_act(books, fmt::format("add-{}", name_of(party.role)), party.name,
           party.key.text() + (party.reads.empty() ? "" : ", for " + party.reads));
}

// Adding a party again changes nothing, unless a restore had lost it.
Result<Party> add_again(BooksState& books, const Party& party, const Party& named) {
  const auto revoked =
      books.store.integer("SELECT revoked FROM parties WHERE name = $1", party.name);
  const bool is_known = owner_of(books, party.key) == party.name;
  if (named.role == party.role && named.reads == party.reads && is_known) {
    if (revoked == key_unconfirmed) {
      books.store.run("UPDATE parties SET revoked = 0 WHERE name = $1", party.name);
      note_addition(books, party);
      return named;
    }
    if (revoked != key_revoked && named.key == party.key) return party;
    return fail(
        Reason::conflict,
        fmt::format("this key of {} '{}' was {}, and is never taken again", name_of(party.role),
                    party.name, named.key == party.key ? "revoked" : "replaced"),
        fmt::format("to give it a new one, run 'spillway ledger replace-key {} NEW.pub'",
                    party.name));
  }
  return fail(Reason::conflict,
              fmt::format("there is already a {} named '{}'{}", name_of(named.role), party.name,
                          named.key == party.key ? "" : ", with another key"),
              "choose another name, or change its key with 'spillway ledger replace-key'");
}

}  // namespace

Result<void> enrol(BooksState& books, const Party& party) {
  if (!party.reads.empty()) {
    if (party.role != Role::finance)
      return fail(Reason::invalid, "only a finance key reads another party's books");
    if (const auto subject = party_named(books, party.reads); !subject)
      return fail(subject.error());
  }
  books.store.run("INSERT INTO parties (name, role, key, reads) VALUES ($1, $2, $3, $4)",
                  party.name, name_of(party.role), party.name, party.reads);
  if (auto added = add_key(books, party.name, party.key); !added || party.role == Role::finance)
    return added;
  const bool is_site = party.role == Role::site;
  for (const Kind kind : is_site ? std::array{Kind::earned, Kind::unpaid, Kind::unmatched}
                                 : std::array{Kind::available, Kind::held, Kind::owing}) {
    open_account(books, kind, party.name);
  }
  if (!is_site) {
    open_account(books, Kind::owed, party.name);
    books.store.run("INSERT INTO storage (tenant) VALUES ($1)", party.name);
    return {};
  }
  books.store.run("INSERT INTO sites (name) VALUES ($1)", party.name);
  books.sites[party.name] = {.heard_at = books.clock.ticks()};
  return {};
}

Result<void> enrol_unconfirmed(BooksState& books, const std::string& tenant, const PublicKey& key) {
  if (auto enrolled = enrol(books, {Role::tenant, tenant, key}); !enrolled) return enrolled;
  books.store.run("UPDATE parties SET revoked = $1 WHERE name = $2", key_unconfirmed, tenant);
  books.listener.warn_admin(
      fmt::format("tenant {} was lost in the restore: add it again, with its credit", tenant));
  return {};
}

Result<Party> party_named(BooksState& books, Role role, const std::string& name) {
  auto party = find_by_name(books, name);
  if (party && party->role == role) return std::move(*party);
  return fail(Reason::not_found,
              fmt::format("this ledger has no {} named {}", name_of(role), in_quotes(name)),
              fmt::format("check the name; only the ledger's admin can add a {}", name_of(role)));
}

Result<Party> party_named(BooksState& books, const std::string& name) {
  auto party = find_by_name(books, name);
  if (party && party->role != Role::finance) return std::move(*party);
  return fail(Reason::not_found, fmt::format("no site or tenant is named {}", in_quotes(name)),
              "'spillway ledger balances' lists them");
}

Result<Party> Books::viewer_for(const Party& caller) {
  if (caller.role != Role::finance) return caller;
  if (caller.reads.empty()) return Party{Role::admin};
  return state_->store.read([&] { return party_named(*state_, caller.reads); });
}

Result<Party> Books::add_party(const Party& party) {
  if (party.role == Role::admin || party.delegation || !party.suspension.empty()) {
    return fail(Reason::invalid, "a party is a site, a tenant or finance",
                "the admin's key is set with --admin-key when the ledger starts");
  }
  if (auto checked = check_party_name(party.name); !checked) return fail(checked.error());
  return state_->store.write([&]() -> Result<Party> {
    if (const auto named = find_by_name(*state_, party.name))
      return add_again(*state_, party, *named);
    if (auto enrolled = enrol(*state_, party); !enrolled) return fail(enrolled.error());
    note_addition(*state_, party);
    return party;
  });
}

Result<std::optional<Party>> Books::party_with(const PublicKey& key) {
  return state_->store.read([&]() -> Result<std::optional<Party>> {
    if (auto party = find_by_key(*state_, key)) return party;
    const auto grants = grants_to(*state_, key);
    if (!grants) return fail(grants.error());
    if (grants->empty()) return std::nullopt;
    return party_of(*state_, *grants);
  });
}

}  // namespace spillway::ledger

// Sites and tenants. They share one set of names, and each key is one party's.
#include <fmt/core.h>

#include "core/text.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

std::optional<Party> party_in(sqlite::Rows rows) {
  if (!rows.next()) return std::nullopt;
  return Party{.role = from_name<Role>(rows.text(0)).value(),
               .name = rows.text(1),
               .key = PublicKey::from_text(rows.text(2)).value()};
}

std::optional<Party> find_by_name(Store& store, const std::string& name) {
  return party_in(store.database.query("SELECT role, name, key FROM parties WHERE name = ?", name));
}

std::optional<Party> find_by_key(Store& store, const PublicKey& key) {
  if (key == store.settings.admin_key) return Party{Role::admin, "admin", key};
  return party_in(
      store.database.query("SELECT role, name, key FROM parties WHERE key = ?", key.text()));
}

void enrol(Store& store, const Party& party) {
  store.database.run("INSERT INTO parties VALUES (?, ?, ?)", party.name, name_of(party.role),
                     party.key.text());
  const bool is_site = party.role == Role::site;
  for (const Kind kind : is_site ? std::array{Kind::earned, Kind::unpaid, Kind::unmatched}
                                 : std::array{Kind::available, Kind::held, Kind::owing}) {
    open_account(store, kind, party.name);
  }
  if (!is_site) return;
  store.database.run("INSERT INTO sites (name) VALUES (?)", party.name);
  store.sites[party.name] = {.heard_at = store.clock.ticks()};
}

}  // namespace

Result<Party> party_named(Store& store, Role role, const std::string& name) {
  auto party = find_by_name(store, name);
  if (party && party->role == role) return std::move(*party);
  return fail(
      Reason::not_found,
      fmt::format("this ledger has no {} named {}", name_of(role), in_quotes(name)),
      fmt::format("check the name, or have the admin run 'spillway ledger add-{}'", name_of(role)));
}

Result<Party> Books::add_party(const Party& party) {
  if (party.role == Role::admin) {
    return fail(Reason::invalid, "a party is a site or a tenant",
                "the admin's key is set with --admin-key when the ledger starts");
  }
  if (auto checked = check_party_name(party.name); !checked) return fail(checked.error());
  return store_->database.write([&]() -> Result<Party> {
    if (const auto named = find_by_name(*store_, party.name)) {
      if (named->role == party.role && named->key == party.key) return party;
      return fail(Reason::conflict,
                  fmt::format("there is already a {} named '{}'{}", name_of(named->role),
                              party.name, named->key == party.key ? "" : ", with another key"),
                  "choose another name");
    }
    if (const auto holder = find_by_key(*store_, party.key)) {
      return fail(Reason::conflict, fmt::format("'{}' already has this key", holder->name),
                  "give each party its own, made with 'spillway key new'");
    }
    enrol(*store_, party);
    return party;
  });
}

Result<std::optional<Party>> Books::party_with(const PublicKey& key) {
  return store_->database.read(
      [&]() -> Result<std::optional<Party>> { return find_by_key(*store_, key); });
}

}  // namespace spillway::ledger

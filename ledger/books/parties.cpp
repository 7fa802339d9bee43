// Sites and tenants. They share one set of names, and each key is one party's.
#include <fmt/core.h>

#include "core/base/text.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

std::optional<Party> party_in(sqlite::Rows rows) {
  if (!rows.next()) return std::nullopt;
  return Party{.role = from_name<Role>(rows.text(0)).value(),
               .name = rows.text(1),
               .key = PublicKey::from_text(rows.text(2)).value(),
               .reads = rows.text(3)};
}

std::optional<Party> find_by_name(Store& store, const std::string& name) {
  return party_in(
      store.database.query("SELECT role, name, key, reads FROM parties WHERE name = ?", name));
}

std::optional<Party> find_by_key(Store& store, const PublicKey& key) {
  if (key == store.settings.admin_key) return Party{Role::admin, "admin", key};
  return party_in(store.database.query(
      "SELECT role, name, key, reads FROM parties WHERE key = ? AND NOT revoked", key.text()));
}

// Adding a party again changes nothing, unless a restore had lost it.
Result<Party> add_again(Store& store, const Party& party, const Party& named) {
  const auto revoked =
      store.database.integer("SELECT revoked FROM parties WHERE name = ?", party.name);
  const bool is_known = owner_of(store, party.key) == party.name;
  if (named.role == party.role && named.reads == party.reads && is_known) {
    if (revoked == key_unconfirmed) {
      store.database.run("UPDATE parties SET revoked = 0 WHERE name = ?", party.name);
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

Result<void> enrol(Store& store, const Party& party) {
  if (!party.reads.empty()) {
    if (party.role != Role::finance)
      return fail(Reason::invalid, "only a finance key reads another party's books");
    if (const auto subject = party_named(store, party.reads); !subject)
      return fail(subject.error());
  }
  store.database.run("INSERT INTO parties (name, role, key, reads) VALUES (?, ?, ?, ?)", party.name,
                     name_of(party.role), party.name, party.reads);
  if (auto added = add_key(store, party.name, party.key); !added || party.role == Role::finance)
    return added;
  const bool is_site = party.role == Role::site;
  for (const Kind kind : is_site ? std::array{Kind::earned, Kind::unpaid, Kind::unmatched}
                                 : std::array{Kind::available, Kind::held, Kind::owing}) {
    open_account(store, kind, party.name);
  }
  if (!is_site) {
    open_account(store, Kind::owed, party.name);
    store.database.run("INSERT INTO storage (tenant) VALUES (?)", party.name);
    return {};
  }
  store.database.run("INSERT INTO sites (name) VALUES (?)", party.name);
  store.sites[party.name] = {.heard_at = store.clock.ticks()};
  return {};
}

Result<void> enrol_unconfirmed(Store& store, const std::string& tenant, const PublicKey& key) {
  if (auto enrolled = enrol(store, {Role::tenant, tenant, key}); !enrolled) return enrolled;
  store.database.run("UPDATE parties SET revoked = ? WHERE name = ?", key_unconfirmed, tenant);
  store.listener.noteworthy(
      fmt::format("tenant {} was lost in the restore: add it again, with its credit", tenant));
  return {};
}

Result<Party> party_named(Store& store, Role role, const std::string& name) {
  auto party = find_by_name(store, name);
  if (party && party->role == role) return std::move(*party);
  return fail(
      Reason::not_found,
      fmt::format("this ledger has no {} named {}", name_of(role), in_quotes(name)),
      fmt::format("check the name, or have the admin run 'spillway ledger add-{}'", name_of(role)));
}

Result<Party> party_named(Store& store, const std::string& name) {
  auto party = find_by_name(store, name);
  if (party && party->role != Role::finance) return std::move(*party);
  return fail(Reason::not_found, fmt::format("no site or tenant is named {}", in_quotes(name)),
              "'spillway ledger balances' lists them");
}

Result<Party> Books::viewer_for(const Party& caller) {
  if (caller.role != Role::finance) return caller;
  if (caller.reads.empty()) return Party{Role::admin};
  return store_->database.read([&] { return party_named(*store_, caller.reads); });
}

Result<Party> Books::add_party(const Party& party) {
  if (party.role == Role::admin || party.delegation) {
    return fail(Reason::invalid, "a party is a site, a tenant or finance",
                "the admin's key is set with --admin-key when the ledger starts");
  }
  if (auto checked = check_party_name(party.name); !checked) return fail(checked.error());
  return store_->database.write([&]() -> Result<Party> {
    if (const auto named = find_by_name(*store_, party.name))
      return add_again(*store_, party, *named);
    if (auto enrolled = enrol(*store_, party); !enrolled) return fail(enrolled.error());
    return party;
  });
}

Result<std::optional<Party>> Books::party_with(const PublicKey& key) {
  return store_->database.read([&]() -> Result<std::optional<Party>> {
    if (auto party = find_by_key(*store_, key)) return party;
    const auto grants = grants_to(*store_, key);
    if (!grants) return fail(grants.error());
    if (grants->empty()) return std::nullopt;
    return party_of(*store_, *grants);
  });
}

}  // namespace spillway::ledger

// Rotating and revoking keys. Only a party's present key can call; its earlier ones still vouch for
// what they signed.
#include <fmt/format.h>

#include "core/base/text.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

Result<Party> party_row(Store& store, const std::string& name) {
  auto row = store.database.query("SELECT role, key, reads FROM parties WHERE name = ?", name);
  if (!row.next())
    return fail(Reason::not_found, fmt::format("no party is named {}", in_quotes(name)),
                "check the name");
  return Party{from_name<Role>(row.text(0)).value(), name,
               PublicKey::from_text(row.text(1)).value(), row.text(2)};
}

}  // namespace

std::optional<std::string> owner_of(Store& store, const PublicKey& key) {
  if (key == store.settings.admin_key) return "admin";
  auto row = store.database.query(
      "SELECT party FROM keys WHERE key = ?1 UNION ALL SELECT tenant || '/' || member FROM grants "
      "WHERE key = ?1",
      key.text());
  return row.next() ? std::optional{row.text(0)} : std::nullopt;
}

Result<void> add_key(Store& store, const std::string& party, const PublicKey& key,
                     const std::optional<std::string>& handover) {
  if (const auto holder = owner_of(store, key)) {
    return fail(Reason::conflict, fmt::format("'{}' already has this key, or once had it", *holder),
                "give each party its own, made with 'spillway key new'");
  }
  if (handover && handovers_of(store, party).size() >= limits::handovers) {
    return fail(Reason::too_large,
                fmt::format("a key can be handed over at most {} times", limits::handovers),
                "have the ledger's admin replace it");
  }
  store.database.run("INSERT INTO keys (key, party, handover) VALUES (?, ?, ?)", key.text(), party,
                     handover);
  store.database.run("UPDATE parties SET key = ? WHERE name = ?", key.text(), party);
  return {};
}

Lineage keys_of(Store& store, const std::string& party) {
  Lineage keys;
  for (auto rows =
           store.database.query("SELECT key FROM keys WHERE party = ? ORDER BY number", party);
       rows.next();) {
    keys.push_back(PublicKey::from_text(rows.text(0)).value());
  }
  return keys;
}

std::vector<std::string> handovers_of(Store& store, const std::string& party) {
  return first_column(store.database.query(
      "SELECT handover FROM keys WHERE party = ? AND handover IS NOT NULL ORDER BY number", party));
}

Result<std::vector<std::string>> Books::handovers(const std::string& name) {
  return store_->database.read(
      [&]() -> Result<std::vector<std::string>> { return handovers_of(*store_, name); });
}

Result<Party> take_handover(Store& store, const std::string& handover) {
  const auto opened = open_handover(handover);
  if (!opened) return fail(opened.error());
  const auto name =
      opened->from == store.settings.admin_key ? std::nullopt : owner_of(store, opened->from);
  if (name && !name->contains('/') && name == owner_of(store, opened->to))
    return party_row(store, *name);
  if (!store.database.integer("SELECT 1 FROM parties WHERE key = ? AND revoked <> ?",
                              opened->from.text(), key_revoked)) {
    return fail(Reason::forbidden, "the key that is handed over is no party's present key",
                "have the ledger's admin run 'spillway ledger replace-key'; its own key changes "
                "with --admin-key");
  }
  if (auto added = add_key(store, *name, opened->to, handover); !added) return fail(added.error());
  store.database.run("UPDATE keys SET retired_before = ? WHERE key = ?", next_job_id(store),
                     opened->from.text());
  auto party = party_row(store, *name);
  if (party->role == Role::tenant) announce_handover(store, *name);
  return party;
}

Result<Party> Books::hand_over(const std::string& handover) {
  return store_->database.write([&] { return take_handover(*store_, handover); });
}

Result<Party> Books::rotate(const std::string& tenant, const Rotation& rotation) {
  Store& store = *store_;
  return store.database.write([&]() -> Result<Party> {
    auto party = rotation.handover.empty() ? party_row(store, tenant)
                                           : take_handover(store, rotation.handover);
    if (!party) return party;
    if (party->name != tenant)
      return fail(Reason::forbidden, "the handover is of another party's key");
    for (const std::string& compact : rotation.grants) {
      const auto grant = open_grant(compact, party->key);
      if (!grant) return fail(as_bad_document("a grant", grant.error()));
      const auto number = store.database.integer(
          "SELECT number FROM grants WHERE key = ? AND tenant = ? AND issuer IS NULL",
          grant->key.text(), tenant);
      if (!number || to_json(grant_numbered(store, *number).grant) != to_json(*grant)) {
        return fail(Reason::conflict,
                    fmt::format("the grant to {} has changed meanwhile", holder_of(*grant)),
                    "run the command again");
      }
      store.database.run("UPDATE grants SET signed = ? WHERE number = ?", compact, *number);
    }
    return party;
  });
}

Result<Party> Books::change_key(const KeyChange& change) {
  Store& store = *store_;
  return store.database.write([&]() -> Result<Party> {
    auto party = party_row(store, change.name);
    if (!party) return party;
    if (!change.key) {
      store.database.run("UPDATE parties SET revoked = ? WHERE name = ?", key_revoked, change.name);
    } else if (!store.database.integer(
                   "SELECT 1 FROM parties WHERE name = ? AND key = ? AND NOT revoked", change.name,
                   change.key->text())) {
      if (auto added = add_key(store, change.name, *change.key); !added) return fail(added.error());
      // Only a site has said that the key before was this party's, so it owes nothing for that.
      if (store.database.integer("SELECT revoked FROM parties WHERE name = ?", change.name) ==
          key_unconfirmed) {
        store.database.run("DELETE FROM arrears WHERE tenant = ?", change.name);
        store.database.run("UPDATE jobs SET uncovered = 0 WHERE tenant = ? AND uncovered > 0",
                           change.name);
      }
      store.database.run("UPDATE parties SET revoked = 0 WHERE name = ?", change.name);
    } else {
      return party;
    }
    // Whoever had the old key may have handed it over, or added members.
    store.database.run("UPDATE keys SET retired_before = 0 WHERE party = ?", change.name);
    store.database.run("UPDATE grants SET revoked = 1 WHERE tenant = ?", change.name);
    return party_row(store, change.name);
  });
}

}  // namespace spillway::ledger

#include "ledger/books/parties/keys.hpp"

#include <fmt/format.h>

#include "core/base/text.hpp"
#include "ledger/books/admin/audit.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/jobs/posting.hpp"
#include "ledger/books/parties/members.hpp"
#include "ledger/books/parties/parties.hpp"
#include "ledger/books/sites/feed.hpp"

namespace spillway::ledger {
namespace {

Result<Party> party_row(BooksState& books, const std::string& name) {
  auto row = books.store.query("SELECT role, key, reads FROM parties WHERE name = $1", name);
  if (!row.next())
    return fail(Reason::not_found, fmt::format("no party is named {}", in_quotes(name)),
                "check the name");
  return Party{from_name<Role>(row.text(0)).value(), name,
               PublicKey::from_text(row.text(1)).value(), row.text(2)};
}

}  // namespace

std::optional<std::string> owner_of(BooksState& books, const PublicKey& key) {
  if (key == books.settings.admin_key) return "admin";
  auto row = books.store.query(
      "SELECT party FROM keys WHERE key = $1 UNION ALL SELECT tenant || '/' || member"
      " FROM grants WHERE key = $1",
      key.text());
  return row.next() ? std::optional{row.text(0)} : std::nullopt;
}

Result<void> add_key(BooksState& books, const std::string& party, const PublicKey& key,
                     const std::optional<std::string>& handover) {
  if (const auto holder = owner_of(books, key)) {
    return fail(Reason::conflict, fmt::format("'{}' already has this key, or once had it", *holder),
                "give each party its own, made with 'spillway key new'");
  }
  if (handover && handovers_of(books, party).size() >= limits::handovers) {
    return fail(Reason::too_large,
                fmt::format("a key can be handed over at most {} times", limits::handovers),
                "have the ledger's admin replace it");
  }
  books.store.run("INSERT INTO keys (key, party, handover) VALUES ($1, $2, $3)", key.text(), party,
                  handover);
  books.store.run("UPDATE parties SET key = $1 WHERE name = $2", key.text(), party);
  return {};
}

Lineage keys_of(BooksState& books, const std::string& party) {
  Lineage keys;
  for (auto rows =
           books.store.query("SELECT key FROM keys WHERE party = $1 ORDER BY number", party);
       rows.next();) {
    keys.push_back(PublicKey::from_text(rows.text(0)).value());
  }
  return keys;
}

std::vector<std::string> handovers_of(BooksState& books, const std::string& party) {
  return first_column(books.store.query(
      "SELECT handover FROM keys WHERE party = $1 AND handover IS NOT NULL ORDER BY number",
      party));
}

Result<std::vector<std::string>> Books::handovers(const std::string& name) {
  return state_->store.read(
      [&]() -> Result<std::vector<std::string>> { return handovers_of(*state_, name); });
}

Result<Party> take_handover(BooksState& books, const std::string& handover) {
  const auto opened = open_handover(handover);
  if (!opened) return fail(opened.error());
  const auto name =
      opened->from == books.settings.admin_key ? std::nullopt : owner_of(books, opened->from);
  if (name && !name->contains('/') && name == owner_of(books, opened->to))
    return party_row(books, *name);
  if (!books.store.integer("SELECT 1 FROM parties WHERE key = $1 AND revoked <> $2",
                           opened->from.text(), key_revoked)) {
    return fail(Reason::forbidden, "the key that is handed over is no party's present key",
                opened->from == books.settings.admin_key
                    ? "the admin's key changes with --admin-key"
                    : "ask the ledger's admin to replace your key");
  }
  if (auto added = add_key(books, *name, opened->to, handover); !added) return fail(added.error());
  books.store.run("UPDATE keys SET retired_before = $1 WHERE key = $2", next_job_id(books),
                  opened->from.text());
  auto party = party_row(books, *name);
  if (party->role == Role::tenant) announce_handover(books, *name);
  return party;
}

Result<Party> Books::hand_over(const std::string& handover) {
  return state_->store.write([&] { return take_handover(*state_, handover); });
}

Result<Party> Books::rotate(const std::string& tenant, const Rotation& rotation) {
  BooksState& books = *state_;
  return books.store.write([&]() -> Result<Party> {
    auto party = rotation.handover.empty() ? party_row(books, tenant)
                                           : take_handover(books, rotation.handover);
    if (!party) return party;
    if (party->name != tenant)
      return fail(Reason::forbidden, "the handover is of another party's key");
    if (!rotation.billing_details.empty()) {
      if (auto kept = keep_billing_details(books, *party, rotation.billing_details); !kept)
        return fail(kept.error());
    }
    for (const std::string& compact : rotation.grants) {
      const auto grant = open_grant(compact, party->key);
      if (!grant) return fail(as_bad_document("a grant", grant.error()));
      const auto number = books.store.integer(
          "SELECT number FROM grants WHERE key = $1 AND tenant = $2 AND issuer IS NULL",
          grant->key.text(), tenant);
      if (!number || to_json(grant_numbered(books, *number).grant) != to_json(*grant)) {
        return fail(Reason::conflict,
                    fmt::format("the grant to {} has changed meanwhile", holder_of(*grant)),
                    "run the command again");
      }
      books.store.run("UPDATE grants SET signed = $1 WHERE number = $2", compact, *number);
    }
    return party;
  });
}

Result<Party> Books::change_key(const KeyChange& change) {
  BooksState& books = *state_;
  return books.store.write([&]() -> Result<Party> {
    auto party = party_row(books, change.name);
    if (!party) return party;
    if (!change.key) {
      if (books.store.integer("SELECT revoked FROM parties WHERE name = $1", change.name) ==
          key_revoked)
        return party;
      books.store.run("UPDATE parties SET revoked = $1 WHERE name = $2", key_revoked, change.name);
    } else if (!books.store.integer(
                   "SELECT 1 FROM parties WHERE name = $1 AND key = $2 AND revoked = 0",
                   change.name, change.key->text())) {
      if (auto added = add_key(books, change.name, *change.key); !added) return fail(added.error());
      // Only a site has said that the key before was this party's, so it owes nothing for that.
      if (books.store.integer("SELECT revoked FROM parties WHERE name = $1", change.name) ==
          key_unconfirmed) {
        books.store.run("DELETE FROM arrears WHERE tenant = $1", change.name);
        books.store.run("UPDATE jobs SET uncovered = 0 WHERE tenant = $1 AND uncovered > 0",
                        change.name);
      }
      books.store.run("UPDATE parties SET revoked = 0 WHERE name = $1", change.name);
    } else {
      return party;
    }
    note_act(books, change.key ? "replace-key" : "revoke-key", change.name,
             change.key.value_or(party->key).text());
    // Whoever had the old key may have handed it over, added members or named another payer.
    books.store.run("UPDATE parties SET billing_details = '' WHERE name = $1", change.name);
    books.store.run("UPDATE keys SET retired_before = 0 WHERE party = $1", change.name);
    books.store.run("UPDATE grants SET revoked = 1 WHERE tenant = $1", change.name);
    return party_row(books, change.name);
  });
}

}  // namespace spillway::ledger

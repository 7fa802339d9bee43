#include "ledger/books/parties/members.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/money/accounts.hpp"
#include "ledger/books/pages.hpp"
#include "ledger/books/parties/keys.hpp"
#include "ledger/books/parties/parties.hpp"

namespace spillway::ledger {
namespace {

Member member_numbered(BooksState& books, std::int64_t number) {
  const GrantRow row = grant_numbered(books, number);
  return {.name = row.grant.member,
          .key = row.grant.key,
          .expires_at = row.grant.expires_at,
          .revoked = row.revoked,
          .budget = row.grant.budget,
          .spent = row.paid,
          .held = row.held,
          .open_jobs = row.open_jobs};
}

Result<void> check_alive(BooksState& books, const GrantRow& row) {
  const auto ended = [&](const std::string& how, const char* fix) {
    return fail(Reason::unauthenticated, fmt::format("the key of {} {}", holder_of(row.grant), how),
                fix);
  };
  if (row.revoked) return ended("was revoked", "make a new one, and have the tenant add it");
  if (row.head &&
      !books.store.integer(
          "SELECT 1 FROM jobs WHERE id = $1 AND closed_at IS NULL AND cancel_requested = 0",
          *row.head)) {
    return ended(fmt::format("ended with its head, job {}", *row.head), "");
  }
  if (books.clock.now() < row.grant.expires_at) return {};
  return ended("expired at " + to_rfc3339(row.grant.expires_at),
               row.head ? "" : "have the tenant renew it with 'spillway member add'");
}

Result<Grant> open_members_grant(BooksState& books, const std::string& tenant,
                                 const std::string& compact) {
  const auto party = party_named(books, Role::tenant, tenant);
  if (!party) return fail(party.error());
  auto grant = open_grant(compact, party->key);
  if (!grant) return fail(as_bad_document("the grant", grant.error()));
  if (grant->ledger != books.id || grant->tenant != tenant || !grant->head.empty()) {
    return fail(Reason::invalid, "the grant is for another tenant or ledger, or for a workflow",
                "sign a new one with 'spillway member add'");
  }
  if (grant->expires_at > books.clock.now()) return grant;
  return fail(Reason::invalid, "the grant expired at " + to_rfc3339(grant->expires_at),
              "give it more time");
}

}  // namespace

GrantRow grant_numbered(BooksState& books, std::int64_t number) {
  auto row = books.store.query(
      "SELECT head, signed, revoked, held, paid, open_jobs FROM grants WHERE number = $1", number);
  row.next();
  return {.number = number,
          .head = row.is_null(0) ? std::nullopt : std::optional{row.integer(0)},
          .compact = row.text(1),
          .grant = peek_grant(row.text(1)).value(),
          .revoked = row.integer(2) != 0,
          .held = {row.integer(3)},
          .paid = {row.integer(4)},
          .open_jobs = row.integer(5)};
}

Result<std::vector<GrantRow>> grants_to(BooksState& books, const PublicKey& key) {
  std::vector<GrantRow> grants;
  auto row = books.store.query("SELECT issuer, number FROM grants WHERE key = $1", key.text());
  if (!row.next()) return grants;
  if (!row.is_null(0)) grants.push_back(grant_numbered(books, row.integer(0)));
  grants.push_back(grant_numbered(books, row.integer(1)));
  for (const GrantRow& each : grants) {
    if (auto alive = check_alive(books, each); !alive) return fail(alive.error());
  }
  return grants;
}

std::vector<GrantRow> grants_over(BooksState& books, std::optional<std::int64_t> signer) {
  std::vector<GrantRow> rows;
  for (auto number = signer; number;
       number = books.store.integer("SELECT issuer FROM grants WHERE number = $1", *number))
    rows.push_back(grant_numbered(books, *number));
  return rows;
}

Party party_of(BooksState& books, const std::vector<GrantRow>& grants) {
  const GrantRow& own = grants.back();
  Delegation delegation{.member = own.grant.member,
                        .head = own.head ? std::to_string(*own.head) : "",
                        .expires_at = own.grant.expires_at,
                        .tenant_keys = keys_of(books, own.grant.tenant),
                        .number = own.number};
  for (const GrantRow& each : grants) {
    delegation.expires_at = std::min(delegation.expires_at, each.grant.expires_at);
    delegation.grants.push_back(each.compact);
  }
  return {.name = own.grant.tenant, .key = own.grant.key, .delegation = std::move(delegation)};
}

Result<void> add_grant(BooksState& books, const std::string& compact,
                       std::optional<std::int64_t> issuer, std::optional<std::int64_t> head) {
  const Grant grant = peek_grant(compact).value();
  if (owner_of(books, grant.key)) {
    return fail(Reason::conflict,
                "the ledger already knows this key as another's, or it was revoked",
                "make a new one with 'spillway key new'");
  }
  books.store.run(
      "INSERT INTO grants (key, tenant, member, issuer, head, signed)"
      " VALUES ($1, $2, $3, $4, $5, $6)",
      grant.key.text(), grant.tenant, grant.member, issuer, head, compact);
  return {};
}

void count_against_grants(BooksState& books, std::int64_t signer, const GrantUse& change) {
  books.store.run(
      "UPDATE grants SET held = held + $2, paid = paid + $3, open_jobs = open_jobs + $4"
      " WHERE number IN ($1, (SELECT issuer FROM grants WHERE number = $1))",
      signer, change.held.micros, change.paid.micros, change.open_jobs);
}

Result<Member> Books::add_member(const std::string& tenant, const std::string& grant) {
  BooksState& books = *state_;
  return books.store.write([&]() -> Result<Member> {
    const auto opened = open_members_grant(books, tenant, grant);
    if (!opened) return fail(opened.error());
    const std::string key = opened->key.text();
    const auto renewed = books.store.integer(
        "UPDATE grants SET signed = $1"
        " WHERE key = $2 AND tenant = $3 AND member = $4 AND head IS NULL AND revoked = 0"
        " RETURNING number",
        grant, key, tenant, opened->member);
    if (!renewed) {
      if (books.store.integer("SELECT count(*) FROM grants WHERE tenant = $1 AND head IS NULL",
                              tenant) >= limits::member_keys) {
        return fail(Reason::too_large,
                    fmt::format("a tenant can add at most {} keys", limits::member_keys),
                    "renew a member's key instead of replacing it");
      }
      if (auto added = add_grant(books, grant); !added) return fail(added.error());
    }
    return member_numbered(
        books, books.store.integer("SELECT number FROM grants WHERE key = $1", key).value());
  });
}

Result<std::vector<Member>> Books::revoke_member(const std::string& tenant,
                                                 const std::string& name) {
  BooksState& books = *state_;
  return books.store.write([&]() -> Result<std::vector<Member>> {
    books.store.run(
        "UPDATE grants SET revoked = 1 WHERE tenant = $1 AND head IS NULL AND member = $2", tenant,
        name);
    // The name may pass to someone else.
    books.store.run("DELETE FROM addresses WHERE tenant = $1 AND member = $2", tenant, name);
    std::vector<Member> keys;
    for (auto rows = books.store.query(
             "SELECT number FROM grants WHERE tenant = $1 AND head IS NULL AND member = $2"
             " ORDER BY number",
             tenant, name);
         rows.next();) {
      keys.push_back(member_numbered(books, rows.integer(0)));
    }
    if (!keys.empty()) return keys;
    return fail(Reason::not_found, "you have no member named " + in_quotes(name),
                "'spillway member list' shows them");
  });
}

Result<Page<Member>> Books::members(const std::string& tenant, const std::string& after) {
  const auto last = number_in_cursor(after, 0);
  if (!last) return fail(last.error());
  return state_->store.read([&]() -> Result<Page<Member>> {
    auto rows = state_->store.query(
        "SELECT number FROM grants WHERE tenant = $1 AND head IS NULL AND number > $2"
        " ORDER BY number LIMIT $3",
        tenant, *last, limits::page_items + 1);
    return page_from<Member>(rows, limits::page_items,
                             [&] { return member_numbered(*state_, rows.integer(0)); });
  });
}

Result<Page<std::string>> Books::live_grants(const std::string& tenant, const std::string& after) {
  const auto last = number_in_cursor(after, 0);
  if (!last) return fail(last.error());
  BooksState& books = *state_;
  return books.store.read([&]() -> Result<Page<std::string>> {
    auto rows = books.store.query(
        "SELECT number FROM grants WHERE tenant = $1 AND head IS NULL AND number > $2"
        " UNION ALL SELECT number FROM jobs JOIN grants ON head = id"
        " WHERE jobs.tenant = $1 AND closed_at IS NULL AND issuer IS NULL AND number > $2"
        " ORDER BY 1 LIMIT $3",
        tenant, *last, limits::page_items + 1);
    auto page = page_from<std::string>(rows, limits::page_items, [&] {
      GrantRow row = grant_numbered(books, rows.integer(0));
      return check_alive(books, row) ? std::move(row.compact) : "";
    });
    std::erase(page.items, "");
    return page;
  });
}

Result<Balance> Books::allowance(const PublicKey& key) {
  return state_->store.read([&]() -> Result<Balance> {
    const auto grants = grants_to(*state_, key);
    if (!grants) return fail(grants.error());
    Balance balance = balance_sheet(*state_, Role::tenant, grants->at(0).grant.tenant);
    balance.unpaid = balance.owed = {};
    for (const GrantRow& each : *grants) {
      balance.available =
          std::min(balance.available, std::max(each.grant.budget - each.held - each.paid, Money{}));
      balance.held = each.held;
    }
    return balance;
  });
}

}  // namespace spillway::ledger

#include "ledger/books/mail/addresses.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/books/mail/low_credit.hpp"
#include "ledger/books/mail/outbox.hpp"

namespace spillway::ledger {
namespace {

std::string member_of(const Party& caller) {
  return caller.delegation.value_or(Delegation{}).member;
}

std::vector<MailAddress> addresses_of(BooksState& books, const std::string& tenant) {
  std::vector<MailAddress> all;
  for (auto rows =
           books.store.query("SELECT address, member, confirmed FROM addresses WHERE tenant = $1"
                             " ORDER BY member, address",
                             tenant);
       rows.next();) {
    all.push_back({rows.text(0), rows.text(1), rows.integer(2) != 0});
  }
  return all;
}

Result<std::string> address_to_change(const BooksState& books, const Party& caller,
                                      const std::string& address) {
  if (!books.settings.sends_mail)
    return fail(Reason::not_offered, "this ledger sends no mail", "ask its admin to set that up");
  if (caller.delegation && !caller.delegation->head.empty())
    return fail(Reason::forbidden, "a workflow cannot change where mail goes");
  return plain_address(address);
}

Result<void> count_code(BooksState& books, const std::string& tenant) {
  const auto sent = books.store.integer(
      "UPDATE storage SET codes = 1 + CASE code_day WHEN $2 THEN codes ELSE 0 END, code_day = $2"
      " WHERE tenant = $1 RETURNING codes",
      tenant, today(books));
  if (sent <= limits::mail_codes_per_day) return {};
  return fail(Reason::too_large,
              fmt::format("you have had the day's {} codes sent", limits::mail_codes_per_day),
              "go on after midnight UTC");
}

void send_code(BooksState& books, const std::string& tenant, const MailAddress& added) {
  const std::string code =
      first_column(
          books.store.query("INSERT INTO addresses (tenant, member, address, code, asked_at)"
                            " VALUES ($1, $2, $3, $4, $5) ON CONFLICT (tenant, member, address)"
                            " DO UPDATE SET asked_at = $5 RETURNING code",
                            tenant, added.member, added.address, books.settings.random_token(),
                            to_unix(books.clock.now())))
          .at(0);
  add_message(books, added.address, "Confirm your address for Spillway",
              fmt::format("The tenant {}{} wants mail about its jobs sent to this address.\n"
                          "To agree, run this within {} days:\n\n"
                          "    spillway mail confirm {}\n\n"
                          "If that means nothing to you, do nothing, and no such mail will come.\n",
                          tenant, added.member.empty() ? "" : "/" + added.member,
                          limits::mail_code_life / std::chrono::days{1}, code));
}

}  // namespace

std::vector<std::string> confirmed_addresses(BooksState& books, const std::string& tenant,
                                             const std::string& member) {
  std::vector<std::string> confirmed;
  for (MailAddress& each : addresses_of(books, tenant)) {
    if (each.confirmed && each.member == member) confirmed.push_back(std::move(each.address));
  }
  return confirmed;
}

Result<MailAddress> Books::add_address(const Party& caller, const std::string& address) {
  BooksState& books = *state_;
  const auto plain = address_to_change(books, caller, address);
  if (!plain) return fail(plain.error());
  return books.store.write([&]() -> Result<MailAddress> {
    MailAddress added{*plain, member_of(caller)};
    added.confirmed =
        std::ranges::count(confirmed_addresses(books, caller.name, added.member), *plain) > 0;
    if (added.confirmed) return added;
    if (auto counted = count_code(books, caller.name); !counted) return fail(counted.error());
    send_code(books, caller.name, added);
    if (std::ssize(addresses_of(books, caller.name)) <= limits::mail_addresses) return added;
    return fail(Reason::too_large,
                fmt::format("a tenant has at most {} addresses", limits::mail_addresses),
                "remove one with 'spillway mail remove'");
  });
}

Result<MailAddress> Books::confirm_address(const Party& caller, const std::string& code) {
  BooksState& books = *state_;
  return books.store.write([&]() -> Result<MailAddress> {
    const auto found = first_column(books.store.query(
        "UPDATE addresses SET confirmed = 1 WHERE tenant = $1 AND member = $2 AND code = $3"
        " AND asked_at > $4 RETURNING address",
        caller.name, member_of(caller), lower_case(trimmed(code)),
        to_unix(books.clock.now() - limits::mail_code_life)));
    if (found.empty()) {
      return fail(Reason::not_found, "that is no code for this key, or it has expired",
                  "copy it whole, or have another sent with 'spillway mail add'");
    }
    mail_if_credit_is_low(books, caller.name);
    return MailAddress{found.front(), member_of(caller), true};
  });
}

Result<void> Books::remove_address(const Party& caller, const std::string& address) {
  BooksState& books = *state_;
  const auto plain = address_to_change(books, caller, address);
  if (!plain) return fail(plain.error());
  return books.store.write([&]() -> Result<void> {
    books.store.run(
        "DELETE FROM addresses WHERE tenant = $1 AND address = $2 AND ($3 = '' OR member = $3)",
        caller.name, *plain, member_of(caller));
    return {};
  });
}

Result<std::vector<MailAddress>> Books::addresses(const Party& caller) {
  return state_->store.read([&]() -> Result<std::vector<MailAddress>> {
    auto all = addresses_of(*state_, caller.name);
    if (caller.delegation)
      std::erase_if(all, [&](const MailAddress& each) { return each.member != member_of(caller); });
    return all;
  });
}

}  // namespace spillway::ledger

#include "ledger/books/mail/low_credit.hpp"

#include <fmt/core.h>

#include "ledger/books/mail/addresses.hpp"
#include "ledger/books/mail/outbox.hpp"
#include "ledger/books/money/accounts.hpp"

namespace spillway::ledger {
namespace {

Money credit_of(BooksState& books, const std::string& tenant) {
  return balance_of(books, account(Kind::available, tenant)) +
         balance_of(books, account(Kind::held, tenant));
}

void set_mark(BooksState& books, const std::string& tenant, Money mark) {
  books.store.run("UPDATE storage SET low_credit = $2 WHERE tenant = $1", tenant, mark.micros);
}

}  // namespace

void note_payment(BooksState& books, const std::string& tenant) {
  set_mark(books, tenant, {credit_of(books, tenant).micros / 10});
}

void mail_if_credit_is_low(BooksState& books, const std::string& tenant) {
  if (!books.settings.sends_mail) return;
  const Money credit = credit_of(books, tenant);
  if (credit.micros >=
      books.store.integer("SELECT low_credit FROM storage WHERE tenant = $1", tenant))
    return;
  const std::string left = fmt::format("{} {}", to_string(credit), books.settings.currency);
  for (const std::string& address : confirmed_addresses(books, tenant, "")) {
    add_message(
        books, address, fmt::format("Spillway: the credit of {} is low, at {}", tenant, left),
        fmt::format("The tenant {} has {} left, with what its open jobs hold. That is under "
                    "a tenth of what it had after its last payment.\n\n"
                    "A job is taken only if your available credit covers its ceiling. Ask "
                    "the ledger's admin to add some.\n",
                    tenant, left));
    set_mark(books, tenant, {});
  }
}

}  // namespace spillway::ledger
